# Is the answer plausible? Write the data with `mt-dnn corpus mctaco`.
mctaco:
  data_format: PremiseAndOneHypothesis
  task_type: Classification
  labels: [no, yes]
  question: true
  group_by: premise
  fixed_split: true
  metric_meta: [GroupF1, GroupEM, F1MAC, F1, ACC]
  dropout_p: 0.3
  optional_splits: [original_test, perturbed_test]
  zero_shot:
    context: "{context}"
    question: "{question}"
    candidates:
      yes: "{hypothesis}"
      no: "None of the above choices ."
