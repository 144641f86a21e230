"""The terminal: the log, progress, tables and Ctrl-C."""
