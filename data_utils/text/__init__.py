"""How things are written in a text or a cell: words, marks, numbers, lists and tags, and windows over long texts."""
