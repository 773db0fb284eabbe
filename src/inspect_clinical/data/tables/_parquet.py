"""Parquet files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.tables._header import Grid, Rows, squeezed
from inspect_clinical.data.tables._json import cell_text
from inspect_clinical.data.tables._limits import check_unpacked
from inspect_clinical.data.tables._text import open_bytes


def read_parquet(path: Path, expect: Collection[str]) -> Grid:
    """Read a file in batches. Nested columns, which can be huge, are read only if expected."""
    import pyarrow.parquet as pq
    from pyarrow.types import is_nested

    wanted = {squeezed(name) for name in expect}
    with open_bytes(path) as handle, _whole(path):
        file = pq.ParquetFile(handle)
        schema, groups = file.schema_arrow, range(file.num_row_groups)
        unpacked = sum(file.metadata.row_group(group).total_byte_size for group in groups)
    check_unpacked(path, path.stat().st_size, unpacked)
    header = [f.name for f in schema if not is_nested(f.type) or squeezed(f.name) in wanted]

    def rows() -> Rows:
        number = 1
        with open_bytes(path) as handle, _whole(path):
            for batch in pq.ParquetFile(handle).iter_batches(columns=header):
                columns = [map(cell_text, column.to_pylist()) for column in batch.columns]
                yield from enumerate(map(list, zip(*columns, strict=True)), number)
                number += batch.num_rows

    return Grid(header, rows(), "row")


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError):
        raise ClinicalError(
            f"{path} is not a whole Parquet file. Copy or export it again."
        ) from None
