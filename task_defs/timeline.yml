# The five tasks of `mt-dnn timeline`. `mt-dnn corpus events` writes their data, in which no task trains on a
# document that tests another. The `rules` splits are made by rule, and are model-labelled.
matres:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER, EQUAL, VAGUE]
  events: 2
  inverse_labels: {BEFORE: AFTER}
  shared_context: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1REL, ACC]
  no_relation: VAGUE
  split_names: [timeline_train, timeline_rules_train, timeline_dev, timeline_rules_dev, timeline_test, timeline_rules_test]
  optional_splits: [timeline_original_test, timeline_perturbed_test, timeline_contrast_test]
events:
  data_format: Sequence
  task_type: SequenceLabeling
  labels: [O, B-EVENT, I-EVENT, B-TIME, I-TIME]
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [EntityF1]
  split_names: [timeline_train, timeline_rules_train, timeline_dev, timeline_test]
timeml:
  data_format: PremiseOnly
  task_type: Classification
  labels: [no, yes]
  events: 1
  shared_context: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [ACC]
  split_names: [timeline_train, timeline_dev, timeline_test]
dating:  # does the event <e1> start within the time <e2>?
  data_format: PremiseOnly
  task_type: Classification
  labels: [NONE, WITHIN]
  events: 2
  shared_context: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1, ACC]
  split_names: [timeline_train, timeline_rules_train, timeline_dev, timeline_test]
status:
  data_format: PremiseOnly
  task_type: Classification
  labels: [fact, denied, planned, possible]
  events: 1
  shared_context: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1MAC, ACC]
  split_names: [timeline_train, timeline_rules_train, timeline_dev]
