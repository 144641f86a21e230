"""`mt-dnn fit` against TF-IDF, the frozen encoder and SetFit, on small, imbalanced files."""
