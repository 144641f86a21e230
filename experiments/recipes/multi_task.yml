about: >
  Do the temporal tasks help each other? The papers' encoder, RoBERTa-base, with adapters, on their three main
  benchmarks, each alone and all together. Otherwise as `large`.
tasks:
  mctaco: {epochs: 8, batch_size: 16}
  tbdense: {epochs: 4, batch_size: 32}
  timeml: {epochs: 6, batch_size: 16}
  mctaco,tbdense,timeml: {epochs: 6, batch_size: 16}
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
