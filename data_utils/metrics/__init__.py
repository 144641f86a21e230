"""From gold labels and predictions to scores."""
