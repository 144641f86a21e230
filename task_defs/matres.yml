# Does e1 start before or after e2? Write the data with `mt-dnn corpus matres`.
matres:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER, EQUAL, VAGUE]
  events: 2
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC, F1MAC, F1REL, ACCREL]
  dropout_p: 0.3
  no_relation: VAGUE
  optional_splits: [original_test, perturbed_test, contrast_test]
