about: >
  Table 2 of the ML-ALICE paper: zero-shot from CosmosQA. Settings are picked on CosmosQA's dev split, so no label of a
  temporal task is used.
tasks: [cosmosqa]
zero_shot: [timeml, mctaco, storycloze]
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  epochs: 10
  learning_rate: [9e-6, 1e-5]
  batch_size: [16, 32, 64]
methods:
  none:
  freelb: {adv_method: freelb}
  smart: {adv_method: smart, adv_alpha: &alphas [0.01, 0.1, 1]}
  alice: {adv_method: alice, adv_alpha: *alphas}
  ml_alice: {adv_method: ml_alice, adv_alpha: *alphas, adv_max_layer: [1, 2]}
