about: >
  Table 1 of the ML-ALICE paper, over its search ranges. The perturbation follows this project's default rule; add
  `--set adv_rule=paper` for the paper's literal one.
tasks: [tea, timeml, mctaco, storycloze, matres2]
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
  # The paper does not list the layers that it tried, and found 0 to 2 best. A highest layer of 0 is alice.
  ml_alice_hidden: {adv_method: ml_alice, adv_site: hidden, adv_alpha: *alphas, adv_max_layer: [1, 2]}
  ml_alice: {adv_method: ml_alice, adv_site: attention, adv_alpha: *alphas, adv_max_layer: [1, 2]}
