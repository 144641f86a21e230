"""Measurements of the project. They are run from a checkout, and are not in the wheel."""
