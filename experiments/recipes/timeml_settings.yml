about: Does another size, learning rate or length of training lift fast_alice? Each changes one setting of timeml_roberta, on dev only.
tasks: [timeml]
seeds: [1]
test: false
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 4
  precision: bf16
  adv_method: fast_alice
  adv_epsilon: 0.02
  adv_dropout: shared
methods:
  smaller_epsilon: {adv_epsilon: 0.005}
  larger_epsilon: {adv_epsilon: 0.08}
  higher_rate: {learning_rate: 5e-5}
  more_epochs: {epochs: 8}
