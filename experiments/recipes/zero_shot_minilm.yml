about: >
  Zero-shot from a small model. Without CosmosQA's train.csv, `mt-dnn corpus` divides valid.csv into 2,408 training and
  577 dev questions.
tasks: [cosmosqa]
zero_shot: [timeml, mctaco]
seeds: [1]
settings:
  init_checkpoint: sentence-transformers/all-MiniLM-L6-v2
  learning_rate: 1e-4
  epochs: 1
methods:
  none:
