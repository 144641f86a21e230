format_version: 1
topic:
  data_format: PremiseOnly
  task_type: Classification
  labels: [dog, house]
  columns: {premise: text, label: topic, fold: fold}
  files: {train: data/train.jsonl}
  encoding: utf-8
  truncate: ends
  dev_share: 0
  pooling: mean
  metric_meta: [F1MAC, ACC]
  logit_adjustment: 1
