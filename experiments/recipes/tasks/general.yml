# Write the data with `python -m experiments.general_data`.
goemotions:
  data_format: PremiseOnly
  task_type: MultiLabel
  pooling: mean
  class_weights: balanced
wnut17:
  data_format: Sequence
  task_type: SequenceLabeling
squad2:
  data_format: CLUE_SPAN
  task_type: SpanYN
snli:
  data_format: PremiseAndOneHypothesis
  task_type: Classification
  labels: [contradiction, neutral, entailment]
  group_by: premise
  metric_meta: [ACC]
  split_names: [train, dev, test, revised_test]
cosmosqa:  # its other files are those of `mt-dnn corpus cosmosqa`
  data_format: PremiseAndMultiHypothesis
  task_type: Ranking
  question: true
  group_by: uid_prefix
  metric_meta: [ACC]
  dropout_p: 0.3
  split_names: [train, subset_train, dev]
