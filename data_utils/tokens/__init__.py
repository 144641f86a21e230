"""From examples to token ids, and the JSON lines that store them."""
