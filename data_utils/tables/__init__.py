"""The streaming table reader and writer that preprocessing, prediction and scoring share.

A fault in one row goes to the caller's `Faults` and the row is skipped, so call `Faults.check` once the rows have
been read. A fault in the file as a whole raises `InputError`, at once or while the rows stream.
"""

from data_utils.tables.cells import Line, Table, fold
from data_utils.tables.read import has_header, read_canonical, read_table
from data_utils.tables.text import read_text, text_lines
from data_utils.tables.write import check_writable, table_writer

__all__ = [
    "Line",
    "Table",
    "check_writable",
    "fold",
    "has_header",
    "read_canonical",
    "read_table",
    "read_text",
    "table_writer",
    "text_lines",
]
