"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet, XLSX and data frames."""

from inspect_clinical.data.tables._formats import column_key, squeezed
from inspect_clinical.data.tables._read import Table, is_frame, iter_table, read_table
from inspect_clinical.data.tables._text import open_bytes, open_text

__all__ = [
    "Table",
    "column_key",
    "is_frame",
    "iter_table",
    "open_bytes",
    "open_text",
    "read_table",
    "squeezed",
]
