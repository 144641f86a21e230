about: Does fast_alice help a head that reads the first token alone? Otherwise as timeml_roberta, on dev only.
task_def: tasks/timeml_first_token.yml
tasks: [timeml]
keep_weights: false
seeds: [1]
test: false
settings:
  init_checkpoint: FacebookAI/roberta-base
  learning_rate: 2e-5
  epochs: 4
  precision: bf16
methods:
  none:
  fast_alice: {adv_method: fast_alice, adv_epsilon: 0.02, adv_dropout: shared}
