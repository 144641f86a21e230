about: Does the cheapest adversarial method reach the ML-ALICE paper's MC-TACO scores?
tasks: [mctaco]
seeds: [1]
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 3
methods:
  none:
  fast_alice: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: shared}
