about: >
  Does an adversary help on changes that people made? MiniLM trains on 1,666 SNLI pairs. `revised_test` holds the test
  pairs as Kaushik, Hovy and Lipton's (2020) crowd workers rewrote them to have another label.
task_def: tasks/general.yml
tasks: [snli]
seeds: [1, 2, 3]
robustness: {sizes: [0.02, 0.05], steps: 3, typos: [0.3]}
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 3
methods:
  none:
  symmetric: {adv_method: fast_alice, adv_divergence: sym_kl, adv_two_sided: true, adv_dropout: fresh}
