# TimeML without `events`: the marks stay in the text as they are written, and the head reads the first token alone.
timeml:
  data_format: PremiseOnly
  task_type: Classification
  labels: [no, yes]
  group_by: uid_prefix
  metric_meta: [ACC, F1MAC]
  dropout_p: 0.3
