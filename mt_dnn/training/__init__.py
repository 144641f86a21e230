"""Training: from the data and the settings to updates, validation and checkpoints."""
