about: >
  Zero-shot from CosmosQA, with RoBERTa-base and shared contexts. It trains for one epoch on CosmosQA's 2,985 validation
  questions and 3,146 of its 25,262 training questions, under a quarter of what the ML-ALICE paper had.
task_def: tasks/general.yml,timeml,mctaco
tasks: [cosmosqa]
zero_shot: [timeml, mctaco]
debias: true
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  shared_context: true
  refit: true
  precision: fast
  learning_rate: 2e-5
  epochs: 1
methods:
  none:
  ml_alice: {adv_method: ml_alice}
  alice: {adv_method: alice}
  smart: {adv_method: smart}
  freelb: {adv_method: freelb}
