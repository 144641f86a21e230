# The three tasks of `mt-dnn timeline`. `mt-dnn corpus events` writes their data, in which no task trains on a
# document that tests another.
matres:
  data_format: PremiseOnly
  task_type: Classification
  labels: [BEFORE, AFTER, EQUAL, VAGUE]
  events: 2
  shared_context: true
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [F1REL, ACC]
  no_relation: VAGUE
  split_names: [timeline_train, timeline_dev, timeline_test]
events:
  data_format: Sequence
  task_type: SequenceLabeling
  labels: [O, B-EVENT, I-EVENT]
  group_by: uid_prefix
  fixed_split: true
  metric_meta: [EntityF1]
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
