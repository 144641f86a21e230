"""Benchmarks that judge a hypothesis or an answer against a context."""
