about: Does it help to ask each of TB-Dense's pairs both ways? Otherwise as `adapters`, on the same folds.
tasks:
  tbdense: {epochs: 3, batch_size: 32}
test: false
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  lora_rank: 16
  learning_rate: 2e-4
  shared_context: true
  folds: 3
methods:
  both_ways: {inverse_labels: {BEFORE: AFTER, INCLUDES: IS_INCLUDED}}
