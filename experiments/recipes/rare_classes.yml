about: Does the prior of PKG-ADV help TB-Dense's rare classes? See F1MAC and the confusion matrices.
tasks: [tbdense]
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 3
methods:
  none: {precision: bf16}
  logit_adjustment: {logit_adjustment: 1, precision: bf16}
  alice: {adv_method: alice, adv_epsilon: 0.02, adv_dropout: fresh}
  pkg_adv: {adv_method: pkg_adv, adv_epsilon: 0.02, adv_dropout: fresh}
