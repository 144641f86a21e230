about: >
  Do adapters cost accuracy? RoBERTa-base with shared contexts, with adapters and fully fine-tuned, on three folds of
  train and dev.
tasks:
  tbdense: {epochs: 3, batch_size: 32}
  mctaco: {epochs: 6, batch_size: 16, eval_per_epochs: 6}
test: false
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  shared_context: true
  folds: 3
methods:
  adapters: {lora_rank: 16, learning_rate: 2e-4}
  full: {learning_rate: 3e-5}
