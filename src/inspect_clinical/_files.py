"""Writing files and folders whole or not at all, and fingerprinting them."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inspect_clinical._messages import ClinicalError, notice


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Report a full disk or a forbidden folder as the user's to fix."""
    try:
        yield
    except OSError as error:
        raise ClinicalError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space, or choose a folder that you can write to."
        ) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    # The suffix stays last because some writers choose their format by it.
    scratch = path.with_name(f".{path.stem}.{secrets.token_hex(4)}.part{path.suffix}")
    with write_errors(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("rb+") as handle:
                os.fsync(handle.fileno())
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, atomically."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Let one process at a time make `path`; the others wait, then find it made, or fail."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if not wait:
                raise
            notice(f"Waiting for another command, which is writing {path}.")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def file_sha256(path: Path) -> str:
    """The checksum of a file's bytes."""
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def digest(value: object) -> str:
    """A checksum of any JSON value, the same on every machine and in every key order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that replaces `path` only if the block succeeds.

    The caller holds `locked(path)`, so any scratch found here is that of a killed process.
    """
    scratch, earlier = (path.with_name(f".{path.name}.{end}") for end in ("part", "old"))

    def settle() -> None:
        if earlier.exists() and not path.exists():
            earlier.rename(path)
        for leftover in (scratch, earlier):
            shutil.rmtree(leftover, ignore_errors=True)

    with write_errors(path):
        settle()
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
            settle()


def write_versioned(path: Path, format: str, version: int, body: Mapping[str, Any]) -> None:
    """Write a JSON object under the format and version that `read_versioned` checks."""
    write_file(path, json.dumps({"format": format, "version": version, **body}, indent=1) + "\n")


def read_versioned(path: Path, format: str, version: int, noun: str) -> dict[str, Any]:
    """The JSON object that describes a stored `noun`, of this version or an earlier one.

    Any other file raises ValueError, for the caller knows how to make it again.
    """
    try:
        body = json.loads(path.read_bytes())
    except OSError as error:
        raise unreadable(path, error) from None
    match body:
        case {"format": stated, "version": int(found)} if stated == format:
            if found <= version:
                return dict(body)
            raise ClinicalError(
                f"{path.parent} is a version {found} {noun}, and this release reads up to "
                f"version {version}. Upgrade inspect_clinical, or make the {noun} again."
            )
    raise ValueError(f"{path} is not in the format {format}.")


def unreadable(path: Path | str, error: OSError) -> ClinicalError:
    """The error for a path that the system would not let us read."""
    return ClinicalError(f"Cannot read {path}: {error.strerror}. Check the path.")
