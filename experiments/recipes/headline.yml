about: >
  The papers' three main benchmarks. RoBERTa-base reads shared contexts, trains on train and dev for a fixed number of
  epochs, and is scored once on test.
tasks:
  timeml: {epochs: 8, learning_rate: 2e-5, batch_size: 16}
  tbdense: {epochs: 5, learning_rate: 3e-5, batch_size: 32}
  mctaco: {epochs: 8, learning_rate: 2e-5, batch_size: 20}
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  shared_context: true
  refit: true
  precision: fast
methods:
  none:
  symmetric: {adv_method: fast_alice, adv_divergence: sym_kl, adv_two_sided: true, adv_dropout: fresh}
  ml_alice: {adv_method: ml_alice, seeds: [1]}
  pkg_adv: {adv_method: pkg_adv, seeds: [1]}
  alice: {adv_method: alice, seeds: [1]}
  ml_alice_hidden: {adv_method: ml_alice, adv_site: hidden, seeds: [1]}
  smart: {adv_method: smart, seeds: [1]}
  freelb: {adv_method: freelb, seeds: [1]}
