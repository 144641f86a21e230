"""What a run trains on: its files, and the rows of each update."""
