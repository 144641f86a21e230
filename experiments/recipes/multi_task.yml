about: >
  Do the temporal tasks help each other? One encoder on four of them, beside one for each. MATRES stands alone for event
  order, as TB-Dense's test documents are among its training documents.
tasks:
  timeml:
  mctaco:
  matres:
  tea:
  timeml,mctaco,matres,tea: {task_sampling: [size, temperature]}
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 4
methods:
  none:
  ml_alice: {adv_method: ml_alice}
