about: One MiniLM that finds events, orders them and judges their duration, for `mt-dnn timeline`.
task_def: timeline
tasks: ["matres,events,timeml"]
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 3
methods:
  none:
