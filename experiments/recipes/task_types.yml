about: >
  Short MiniLM runs of the further task types, with settings that were not searched. GoEmotions trains on 8,000 of its
  43,410 rows, and SQuAD 2.0 on six articles of its dev file.
task_def: tasks/general.yml
tasks:
  wnut17: {epochs: 2, learning_rate: 3e-4}
  goemotions: {epochs: 1, head_init: fitted}
  squad2: {epochs: 1, batch_size: 8}
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
methods:
  none:
  fast_alice: {adv_method: fast_alice}
