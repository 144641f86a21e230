# Write the data with `python -m experiments.durations`.
mctaco:
  <<: &plausible
    data_format: PremiseAndOneHypothesis
    task_type: Classification
    labels: [no, yes]
    question: true
    group_by: premise
    metric_meta: [GroupF1, GroupEM, F1MAC]
    dropout_p: 0.3
  split_names: [units_train, units_dev, units_test]
udst:  # UDST-DurationQA, of Virgo, Cheng and Kurohashi (2022)
  <<: *plausible
