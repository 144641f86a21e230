about: >
  Does an adversary help under attack and against typos? MiniLM with shared contexts trains on train and dev, and is tried
  on whole test sets.
tasks: [timeml, tbdense]
seeds: [1, 2, 3]
robustness: {sizes: [0.02, 0.05], steps: 3, typos: [0.3]}
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 4
  shared_context: true
  refit: true
methods:
  none:
  symmetric: {adv_method: fast_alice, adv_divergence: sym_kl, adv_two_sided: true, adv_dropout: fresh}
