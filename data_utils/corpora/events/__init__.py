"""Benchmarks that mark events in a text."""
