about: >
  Does reading comprehension help TimeML and TB-Dense? RoBERTa-base with adapters, on three folds of train and dev. Run
  `base_cosmosqa` first. With other CosmosQA files, that model's folder has another name: change it below.
tasks:
  timeml: {epochs: 6, batch_size: 16}
  tbdense: {epochs: 3, batch_size: 32}
test: false
keep_weights: false
seeds: [1]
settings:
  lora_rank: 16
  learning_rate: 2e-4
  shared_context: true
  folds: 3
methods:
  none: {init_checkpoint: FacebookAI/roberta-base}
  cosmosqa: {init_checkpoint: runs/sweeps/base_cosmosqa/cosmosqa-none-3fe1178d-seed1}
