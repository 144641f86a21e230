"""`mt-dnn serve` beside a plain FastAPI route over a Transformers pipeline, and under a long load."""
