"""`python -m experiments.speed`: each feature through each interface, beside the stock Hugging Face model."""
