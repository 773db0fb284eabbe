"""Writing a folder whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspect_clinical._files import write_errors


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that replaces `path` only if the block succeeds.

    The caller holds `locked(path)`, so any scratch found here is that of a killed process.
    """
    scratch, earlier = (path.with_name(f".{path.name}.{end}") for end in ("part", "old"))
    with write_errors(path):
        _settle(path, scratch, earlier)
        try:
            scratch.mkdir(parents=True)
            if path.is_dir():
                shutil.copymode(path, scratch)  # The user may have closed it to others.
            yield scratch
            for file in filter(Path.is_file, scratch.iterdir()):
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
            if path.exists():
                path.rename(earlier)
            scratch.rename(path)
        finally:
            _settle(path, scratch, earlier)


def _settle(path: Path, scratch: Path, earlier: Path) -> None:
    if earlier.exists() and not path.exists():
        earlier.rename(path)
    for leftover in (scratch, earlier):
        shutil.rmtree(leftover, ignore_errors=True)
