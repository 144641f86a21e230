about: The papers' other benchmarks that can be downloaded, trained as in `headline`.
tasks:
  tea: {epochs: 4, batch_size: 32}
  matres: {epochs: 2, batch_size: 32}
  matres2: {epochs: 2, batch_size: 32}
keep_weights: false
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  shared_context: true
  refit: true
  precision: fast
  learning_rate: 3e-5
methods:
  none:
  symmetric: {adv_method: fast_alice, adv_divergence: sym_kl, adv_two_sided: true, adv_dropout: fresh}
  alice: {adv_method: alice}
  pkg_adv: {adv_method: pkg_adv}
  ml_alice: {adv_method: ml_alice}
  ml_alice_hidden: {adv_method: ml_alice, adv_site: hidden}
  smart: {adv_method: smart}
  freelb: {adv_method: freelb}
