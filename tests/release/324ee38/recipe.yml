task_def: data/tasks.yml
tasks: [lasts]
seeds: [1]
robustness: {sizes: [0.05], typos: [0.3]}
settings: {init_checkpoint: tiny, epochs: 1, learning_rate: 3e-3}
methods: {none: {}, alice: {adv_method: alice}}
