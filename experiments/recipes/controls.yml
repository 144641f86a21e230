about: Is the gain from the perturbation, or from dropout? The defaults are set from this, on dev only.
tasks: [timeml]
test: false
seeds: [1, 2, 3]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 3
methods:
  none:
  rdrop: {adv_method: rdrop}
  random: {adv_method: random, adv_epsilon: 0.02, adv_dropout: fresh}
  alice_paper_rule: {adv_method: alice, adv_rule: paper, adv_dropout: fresh}
  fast_alice_small_fresh: {adv_method: fast_alice, adv_epsilon: 0.005, adv_dropout: fresh}
  fast_alice_small_shared: {adv_method: fast_alice, adv_epsilon: 0.005, adv_dropout: shared}
  fast_alice_medium_fresh: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: fresh}
  fast_alice_medium_shared: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: shared}
  fast_alice_large_fresh: {adv_method: fast_alice, adv_epsilon: 0.08, adv_dropout: fresh}
  fast_alice_large_shared: {adv_method: fast_alice, adv_epsilon: 0.08, adv_dropout: shared}
robustness: {sizes: [0.05], steps: 3, typos: [0.3]}
