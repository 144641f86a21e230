"""Keeping related rows apart from their scores: the one splitter, and the check of given splits."""
