about: >
  Which adversarial settings help on every task? MiniLM with shared contexts, on three folds of train and dev. Each
  method below `symmetric` changes one of its settings.
tasks: [timeml, tbdense, mctaco]
test: false
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 4
  folds: 3
  shared_context: true
methods:
  none:
  none_longer: {epochs: 8}
  rdrop: {adv_method: rdrop, adv_divergence: sym_kl, adv_two_sided: true}
  symmetric: &symmetric {adv_method: fast_alice, adv_divergence: sym_kl, adv_two_sided: true, adv_dropout: fresh}
  steepest: {<<: *symmetric, adv_rule: steepest}
  heavier: {<<: *symmetric, adv_alpha: 3}
  larger: {<<: *symmetric, adv_epsilon: 0.06}
  longer: {<<: *symmetric, epochs: 8}
  averaged: {<<: *symmetric, weight_average: 0.98}
  layer_decay: {<<: *symmetric, layer_decay: 0.9}
