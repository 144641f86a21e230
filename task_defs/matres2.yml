# MATRES without EQUAL and VAGUE; F1 is that of AFTER. Write the data with `mt-dnn corpus matres2`.
matres2:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER]
  events: 2
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC, F1, F1MAC]
  dropout_p: 0.3
  optional_splits: [original_test, perturbed_test, contrast_test]
