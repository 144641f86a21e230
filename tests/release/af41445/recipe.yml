task_def: data/tasks.yml
tasks: [lasts]
seeds: [1]
settings: {init_checkpoint: tiny, epochs: 1, learning_rate: 3e-3}
methods: {none: {}, alice: {adv_method: alice}}
