# Does the marked event last longer than a day? Write the data with `mt-dnn corpus timeml`.
timeml:
  data_format: PremiseOnly
  task_type: Classification
  labels: [no, yes]
  events: 1
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC, F1MAC]
  dropout_p: 0.3
  zero_shot:
    context: "{context}"
    question: 'How long did the event "{e1}" last ?'
    candidates:
      no: "It lasted less than a day ."
      yes: "It lasted more than a day ."
