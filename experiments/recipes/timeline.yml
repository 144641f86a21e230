about: One model that finds events and times, and dates, orders and describes the events, for `mt-dnn timeline`.
task_def: timeline
tasks: ["matres,events,timeml,dating,status"]
seeds: [1]
settings:
  learning_rate: 2e-4
  precision: fast
methods:
  minilm: {init_checkpoint: sentence-transformers/all-MiniLM-L6-v2, epochs: 3, batch_size: 32, seeds: [1, 2, 3]}
  roberta: {init_checkpoint: FacebookAI/roberta-base, lora_rank: 16, learning_rate: 3e-4, epochs: 2, batch_size: 16}
