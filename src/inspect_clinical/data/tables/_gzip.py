"""Unzipping as a stream, within the limit on what a file may unpack to."""

import gzip
import io
from pathlib import Path
from typing import IO, Any

from inspect_clinical.data.tables._limits import check_unpacked

_STEP = 1 << 20


class Unzipped(io.BufferedReader):
    """A gzipped file's content. As in `GzipFile`, `fileobj` is the file on disk."""

    def __init__(self, path: Path, fileobj: IO[bytes]) -> None:
        super().__init__(_Limited(path, fileobj), 1 << 16)
        self.fileobj = fileobj


class _Limited(io.RawIOBase):
    def __init__(self, path: Path, packed: IO[bytes]) -> None:
        self._path, self._packed = path, packed
        self._content = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._content.readinto(memoryview(buffer)[:_STEP])
        check_unpacked(self._path, self._packed.tell(), self._content.tell())
        return size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # Finding the end means unpacking everything, which must pass the check too.
        while whence == io.SEEK_END and self.read(_STEP):
            pass
        return self._content.seek(offset, whence)
