about: MATRES with a large encoder, trained as in `large`, for as long as in `other_benchmarks`.
tasks:
  matres: {epochs: 2, batch_size: 32}
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-large
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  refit: true
methods:
  none:
