# TB-Dense with each pair asked both ways.
tbdense:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER, INCLUDES, IS_INCLUDED, SIMULTANEOUS, VAGUE]
  events: 2
  inverse_labels: {BEFORE: AFTER, INCLUDES: IS_INCLUDED}
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1MIC, F1REL, F1MAC, ACCREL]
  dropout_p: 0.3
  no_relation: VAGUE
