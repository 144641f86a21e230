"""What a training run writes. Nothing here imports torch."""
