"""All that exists only for upstream MT-DNN's flags and checkpoints. See `docs/from-mt-dnn.md`.

Only `conversion` and `pt_file` import torch, and they are loaded when a .pt file is met.
"""
