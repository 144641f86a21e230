about: Eight epochs did best on dev in timeml_settings. Does that hold over seeds, and does standard training gain as much?
tasks: [timeml]
seeds: [1, 2, 3]
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 8
  precision: bf16
methods:
  none:
  fast_alice: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: shared}
robustness: {sizes: [0.02, 0.05], typos: [0.3], rows: 300}
