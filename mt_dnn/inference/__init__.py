"""Running a trained model on rows, and scoring the answers."""
