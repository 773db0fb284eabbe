"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet and XLSX, gzipped or not."""

from inspect_clinical.data.tables._header import column_key, squeezed
from inspect_clinical.data.tables._limits import check_unpacked
from inspect_clinical.data.tables._read import Table, iter_table, read_table
from inspect_clinical.data.tables._text import open_bytes, open_text

__all__ = [
    "Table",
    "check_unpacked",
    "column_key",
    "iter_table",
    "open_bytes",
    "open_text",
    "read_table",
    "squeezed",
]
