"""Reading upstream's .pt checkpoints."""
