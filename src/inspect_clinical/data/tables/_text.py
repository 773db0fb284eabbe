"""Opening a file as bytes or text, whatever its compression and encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import notice_once
from inspect_clinical.data.tables._gzip import Unzipped

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CHUNK = 1 << 20

# Western text has its accents apart. Long runs are another script; UTF-8 pairs mean a mixed file.
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unzipping it if need be, and name it in any failure to read it."""
    try:
        with path.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            yield Unzipped(path, raw) if zipped else raw
    except FileNotFoundError:
        raise ClinicalError(f"{path} does not exist. Check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ClinicalError(f"{path} is cut short or corrupt. Copy or download it again.") from None
    except OSError as error:
        raise ClinicalError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file with its line ends as they are."""
    encoding = encoding or detect_encoding(path)
    with open_bytes(path) as handle:
        try:
            yield io.TextIOWrapper(handle, encoding, newline="")
        except UnicodeError:
            raise ClinicalError(
                f"{path} is cut short or is not {encoding} throughout. Save it again as UTF-8."
            ) from None


def detect_encoding(path: Path) -> str:
    """UTF-8, -16 or -32, else Western Windows text. Anything else would be a guess."""
    with open_bytes(path) as handle:
        head = handle.read(4096)
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(odd - even) > len(head) // 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    line = _first_line_not_utf8(path)
    if line is None:
        return "utf-8"
    with open_bytes(path) as handle:
        while chunk := handle.read(_CHUNK):
            if _NOT_WESTERN.search(chunk):
                raise ClinicalError(
                    f"{path}, line {line}: this is not UTF-8, and its encoding cannot be told. "
                    'Save it as UTF-8 (in Excel: "CSV UTF-8").'
                )
    notice_once(f"{path} is not UTF-8, so it is read as Windows-1252 (Western European).")
    return "cp1252"


def _first_line_not_utf8(path: Path) -> int | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    line = 1
    with open_bytes(path) as handle:
        while True:
            chunk = handle.read(_CHUNK)
            try:
                decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                return line + chunk.count(b"\n", 0, error.start)
            if not chunk:
                return None
            line += chunk.count(b"\n")
