"""From a table's cells to a task's checked examples."""
