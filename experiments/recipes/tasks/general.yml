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
