# How does e1 lie in time against e2? Write the data with `mt-dnn corpus tbdense`.
tbdense:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER, INCLUDES, IS_INCLUDED, SIMULTANEOUS, VAGUE]
  events: 2
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1MIC, F1REL, F1MAC, ACCREL]
  dropout_p: 0.3
  no_relation: VAGUE
