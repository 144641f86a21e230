about: >
  Zero-shot from CosmosQA, with RoBERTa-large and adapters. CosmosQA's dev split stays out of training, and shows how well
  it was learnt. The committed runs had no train.csv, so they trained on 2,408 of the validation questions, a tenth of
  what the ML-ALICE paper had, and were scored on the other 577.
tasks: [cosmosqa]
zero_shot: [timeml, mctaco]
debias: true
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-large
  lora_rank: 16
  learning_rate: 1e-4
  shared_context: true
  epochs: 1
  batch_size: 4  # so that one epoch has some hundreds of updates
methods:
  none:
  ml_alice: {adv_method: ml_alice}
