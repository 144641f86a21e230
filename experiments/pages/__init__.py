"""The parts of the manual that are written from the committed results."""
