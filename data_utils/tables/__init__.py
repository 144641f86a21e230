"""The streaming table reader and writer that preprocessing, prediction and scoring share.

An error in one row goes to the caller's `Errors` and the row is skipped, so call `Errors.check` once the rows have
been read. An error in the file as a whole raises `InputError`, at once or while the rows stream.
"""

from data_utils.tables.cells import NO_VALUE, JsonCell, Line, Table, as_text, casefold, is_prediction_column, printable
from data_utils.tables.delimited import delimited_line, read_canonical
from data_utils.tables.formats import check_writable, first_column, has_header, read_table, table_writer
from data_utils.tables.header import check_columns
from data_utils.tables.json_shapes import SKIPPED
from data_utils.tables.text import read_text, text_lines

__all__ = [
    "NO_VALUE",
    "SKIPPED",
    "JsonCell",
    "Line",
    "Table",
    "as_text",
    "casefold",
    "check_columns",
    "check_writable",
    "delimited_line",
    "first_column",
    "has_header",
    "is_prediction_column",
    "printable",
    "read_canonical",
    "read_table",
    "read_text",
    "table_writer",
    "text_lines",
]
