"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet, XLSX and data frames."""

from inspect_clinical.data.tables._formats import column_key, open_bytes, open_text, squeezed
from inspect_clinical.data.tables._read import Table, is_frame, iter_table, read_table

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
