about: >
  As `large_after_cosmosqa`, for TimeML, whose folds gain from such a start (`after_cosmosqa`). Run `large_zero_shot` first.
tasks:
  timeml: {epochs: 6, batch_size: 16}
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: runs/sweeps/large_zero_shot/cosmosqa-none-4e29974b-seed1
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  refit: true
methods:
  none:
