# The tasks of `python -m experiments.word_swaps`, which writes their rows.
banking77:
  data_format: PremiseOnly
  task_type: Classification
  pooling: mean
  logit_adjustment: 1
  metric_meta: [ACC]
  split_names: [train]
timeml:
  data_format: PremiseOnly
  task_type: Classification
  labels: [no, yes]
  events: 1
  metric_meta: [ACC]
  split_names: [train]
wnut17:
  data_format: Sequence
  task_type: SequenceLabeling
  labels: [O, B-corporation, I-corporation, B-creative-work, I-creative-work, B-group, I-group, B-location, I-location,
           B-person, I-person, B-product, I-product]
  metric_meta: [EntityF1]
  split_names: [train]
