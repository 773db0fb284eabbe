"""How large a file's parts may be. Each limit is far above real use."""

from pathlib import Path

from inspect_clinical._errors import ClinicalError

MAX_FIELD = 10_000_000
MAX_LINE = 20_000_000
MAX_COLUMNS = 16_384
MAX_WORKBOOK = 4_000_000_000

# MIMIC's events unpack to tens of gigabytes, so size alone cannot tell a bomb from a table.
ALWAYS_UNPACKED = 100_000_000
MAX_RATIO = 100

LONG_FIELD = f"a field is longer than {MAX_FIELD:,} characters."


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    """Stop if these bytes of a compressed file unpack to more than any real data would."""
    if unpacked > max(ALWAYS_UNPACKED, MAX_RATIO * packed):
        raise ClinicalError(
            f"{path} unpacks to over {MAX_RATIO} times its size. If you trust it, unpack it "
            "yourself or save it without compression."
        )
