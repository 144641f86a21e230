about: The papers' three main benchmarks with their own encoder, RoBERTa-base, and adapters. Otherwise as `large`.
tasks:
  mctaco: {epochs: 8, batch_size: 16}
  tbdense: {epochs: 4, batch_size: 32}
  timeml: {epochs: 6, batch_size: 16}
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  lora_rank: 16
  learning_rate: 2e-4
  shared_context: true
  refit: true
methods:
  none:
