# Which answer follows from the story? Write the data with `mt-dnn corpus cosmosqa`.
cosmosqa:
  data_format: PremiseAndMultiHypothesis
  task_type: Ranking
  question: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC]
  dropout_p: 0.3
