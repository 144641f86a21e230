about: >
  The papers' three main benchmarks with a large encoder. RoBERTa-large with adapters reads shared contexts, trains on
  train and dev for a fixed number of epochs, and is scored once on test.
tasks:
  mctaco: {epochs: 6, batch_size: 16}
  tbdense: {epochs: 4, batch_size: 32}
  timeml: {epochs: 6, batch_size: 16}
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-large
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  refit: true
methods:
  none:
  symmetric: {adv_method: symmetric}  # chosen on folds, by the recipe `adapters`
