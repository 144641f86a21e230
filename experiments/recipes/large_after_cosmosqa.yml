about: >
  Does reading comprehension help MC-TACO? As `large`, but it starts from the standard model of `large_zero_shot`, so run
  that recipe first. With other CosmosQA files, that model's folder has another name: give it with --set init_checkpoint=.
tasks:
  mctaco: {epochs: 6, batch_size: 16}
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: runs/sweeps/large_zero_shot/cosmosqa-none-4e29974b-seed1
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  refit: true
methods:
  none:
