# Two small, model-labelled temporal tasks. The scripts use them when no --task_def is given.
duration:
  data_format: PremiseOnly
  task_type: Classification
  labels: [short, long]
  events: 1
  metric_meta: [ACC, F1MAC]
  files:
    train: ../data_utils/demo_data/duration_train.tsv
    dev: ../data_utils/demo_data/duration_dev.tsv
    test: ../data_utils/demo_data/duration_test.tsv
order:
  data_format: PremiseOnly
  task_type: Classification
  labels: [before, after, during]
  events: 2
  metric_meta: [ACC, F1MAC]
  files:
    train: ../data_utils/demo_data/order_train.tsv
    dev: ../data_utils/demo_data/order_dev.tsv
    test: ../data_utils/demo_data/order_test.tsv
