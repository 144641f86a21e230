about: >
  RoBERTa-base with adapters on CosmosQA, as the start of `after_cosmosqa`. The committed run had no train.csv, so it
  trained on 2,408 of the validation questions.
tasks: [cosmosqa]
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  lora_rank: 16
  learning_rate: 2e-4
  shared_context: true
  epochs: 1
  batch_size: 4
methods:
  none:
