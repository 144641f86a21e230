about: >
  Table 1 of the PKG-ADV paper, over its search ranges. The perturbation follows this project's default rule; add
  `--set adv_rule=paper` for the paper's literal one.
tasks: [timeml, mctaco, matres, tbdense, mavenere]
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  epochs: 10
  learning_rate: [9e-6, 1e-5]
  batch_size: [16, 32, 64]
methods:
  none:
  alice: {adv_method: alice, adv_alpha: &alphas [0.01, 0.1, 1]}
  pkg_adv: {adv_method: pkg_adv, adv_alpha: *alphas}
