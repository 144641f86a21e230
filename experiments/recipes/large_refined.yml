about: >
  As `large`, with the change that scored best on each task's folds (`after_cosmosqa` and `both_ways`). TB-Dense's pairs
  are asked both ways. TimeML starts from the standard model of `large_zero_shot`, so run that recipe first.
task_def: timeml,tasks/tbdense_both_ways.yml
tasks:
  timeml: {epochs: 6, batch_size: 16, init_checkpoint: runs/sweeps/large_zero_shot/cosmosqa-none-4e29974b-seed1}
  tbdense: {epochs: 4, batch_size: 32}
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-large
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  refit: true
methods:
  none:
