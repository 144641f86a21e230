about: >
  Do adapters cost accuracy, and which adversary suits them? RoBERTa-base with shared contexts, on three folds of train
  and dev. The adversaries are those that need only two passes, so that a large encoder can afford them.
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
  adapters: &adapters {lora_rank: 16, learning_rate: 2e-4}
  full: {learning_rate: 3e-5}
  fast_alice: {<<: *adapters, adv_method: fast_alice}
  symmetric: {<<: *adapters, adv_method: symmetric}
  symmetric_larger: {<<: *adapters, adv_method: symmetric, adv_epsilon: 0.06}
