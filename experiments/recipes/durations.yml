about: >
  MC-TACO with knowledge that the papers did not use. Each duration in an answer is restated in the largest unit that it
  fills, and UDST-DurationQA's 9,792 dev and test rows are a second task. Otherwise as `headline`.
task_def: tasks/durations.yml
tasks:
  mctaco:
  mctaco,udst: {ratio: 0.5}
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  shared_context: true
  refit: true
  precision: fast
  epochs: 8
  learning_rate: 2e-5
  batch_size: 20
methods:
  none:
