"""Opening a file, whatever its compression and encoding."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from inspect_clinical._files import unreadable
from inspect_clinical._messages import ClinicalError, notice_once

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_WITHOUT_BOM = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_BLOCK_BYTES = 4096
_SAMPLED_BLOCKS = 64


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unzipping it if need be, and name it in any failure to read it."""
    try:
        with path.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if zipped else raw
    except FileNotFoundError:
        raise ClinicalError(f"{path} does not exist. Check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ClinicalError(f"{path} is cut short or corrupt. Copy or download it again.") from None
    except OSError as error:
        raise unreadable(path, error) from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file, past any byte order mark and with its line ends as they are."""
    encoding = encoding or detect_encoding(path)
    with open_bytes(path) as handle:
        try:
            text = io.TextIOWrapper(handle, encoding, newline="")
            start = text.read(2)
            if "\0" in start:  # UTF-16 or UTF-32 that was not recognised.
                raise UnicodeError
            text.seek(0)
            if start.startswith("\ufeff"):
                text.read(1)
            yield text
        except UnicodeError:
            line = next((number for number, utf8 in _non_ascii_lines(path) if not utf8), 1)
            raise ClinicalError(
                f"{path}, line {line}: this is not UTF-8, and the file is cut short or is not in "
                'one encoding that can be told. Save it as UTF-8 (in Excel: "CSV UTF-8").'
            ) from None


def detect_encoding(path: Path) -> str:
    """A file's encoding. Where it cannot be told, UTF-8, which fails rather than misreads."""
    sample = _encoding_sample(path)
    # Almost any text of even length decodes as UTF-16, but the real thing has zero bytes.
    encodings = _ENCODINGS + _WITHOUT_BOM if b"\0" in sample else _ENCODINGS
    match = from_bytes(
        sample, steps=1, chunk_size=len(sample), cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None:
        return "utf_8"
    if match.encoding == "cp1252":
        # The detector takes some ASCII and UTF-8 files, and many mixed ones, for Western text.
        if {utf8 for _, utf8 in _non_ascii_lines(path)} != {False}:
            return "utf_8"
        notice_once(f"{path} is not UTF-8, so it is read as Windows-1252 (Western European).")
    return match.encoding


def _encoding_sample(path: Path) -> bytes:
    """A file's first block, then its first blocks that are not ASCII, however late they come."""
    with open_bytes(path) as handle:
        blocks = iter(partial(handle.read, _BLOCK_BYTES), b"")
        sample = bytearray(next(blocks, b""))
        sample += b"".join(islice((b for b in blocks if not b.isascii()), _SAMPLED_BLOCKS))
        # Half a character would rule out the right encoding. Steps of four suit UTF-32 too.
        while not sample[-1:].isascii() and (more := handle.read(4)):
            sample += more
    return bytes(sample)


def _non_ascii_lines(path: Path) -> Iterator[tuple[int, bool]]:
    """The number of each line that is not ASCII, and whether it is valid UTF-8."""
    with open_bytes(path) as handle:
        for number, line in enumerate(io.TextIOWrapper(handle, "utf-8", "surrogateescape"), 1):
            if not line.isascii():
                yield number, line.encode(errors="ignore").decode() == line
