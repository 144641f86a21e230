"""What the held-out answers show, as a page and tables."""
