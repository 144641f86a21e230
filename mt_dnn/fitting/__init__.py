"""`mt-dnn fit`: from a table to a model, an honest estimate of its score, and a report."""
