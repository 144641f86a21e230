about: Does reading each context once cost accuracy? Standard training on three folds of train and dev.
tasks:
  mctaco: {epochs: 4}
  timeml: {epochs: 4}
  tbdense: {epochs: 3}
test: false
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  folds: 3
methods:
  rows:
  packs: {shared_context: true}
