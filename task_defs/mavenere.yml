# How does e1 lie in time against e2? Write the data with `mt-dnn corpus mavenere --source DIR`.
mavenere:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, CONTAINS, SIMULTANEOUS, OVERLAP, BEGINS-ON, ENDS-ON]
  events: 2
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC, F1MAC]
  dropout_p: 0.3
