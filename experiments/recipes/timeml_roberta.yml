about: Do the defaults reach the papers' TimeML scores, and what do they do for robustness?
tasks: [timeml]
keep_weights: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 4
methods:
  none:
  fast_alice: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: shared}
  alice: {adv_method: alice, adv_epsilon: 0.02, adv_dropout: fresh}
  ml_alice: {adv_method: ml_alice, adv_epsilon: 0.02, adv_dropout: fresh}
robustness: {sizes: [], steps: 3, typos: [0.3], rows: 300}
