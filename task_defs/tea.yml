# Does the premise entail the hypothesis? Write the data with `mt-dnn corpus tea`.
tea:
  data_format: PremiseAndOneHypothesis
  task_type: Classification
  labels: [not_entailment, entailment]
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC, F1, F1MAC]
  dropout_p: 0.3
