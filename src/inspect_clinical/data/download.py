"""Checked, atomic downloads."""

import tarfile
from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import atomic_file, file_sha256
from inspect_clinical._progress import progress
from inspect_clinical.data.sources import File


def download(file: File, target: Path) -> None:
    """Fetch a file to `target`, which appears only once the download has passed its check."""
    import httpx

    assert file.url
    with atomic_file(target) as scratch:
        try:
            with httpx.stream("GET", file.url, follow_redirects=True, timeout=30) as response:
                if response.is_error:
                    raise _failed(file, f"the server answered {response.status_code}")
                size = int(response.headers.get("content-length", 0))
                with scratch.open("wb") as out, progress(f"Downloading {file.name}", size) as step:
                    for chunk in response.iter_bytes():
                        step(out.write(chunk))
        except httpx.HTTPError as error:
            raise _failed(file, str(error) or type(error).__name__) from None
        if file.sha256 and (found := file_sha256(scratch)) != file.sha256:
            raise _failed(file, f"its checksum is {found}, not the pinned {file.sha256}")
        if file.records and (count := _count_records(scratch, file.name)) != file.records:
            raise _failed(file, f"it holds {count:,} records, not {file.records:,}")


def _failed(file: File, cause: str) -> ClinicalError:
    return ClinicalError(f"The download of {file.url} failed, and nothing was kept: {cause}.")


def _count_records(path: Path, name: str) -> int:
    """The files of an archive, or the lines below a header."""
    from inspect_clinical.data.tables import open_bytes

    if not name.endswith(".tar.gz"):
        return max(0, sum(bool(line.strip()) for line in path.read_bytes().splitlines()) - 1)
    try:
        with open_bytes(path) as handle, tarfile.open(fileobj=handle, mode="r|") as archive:
            return sum(m.isfile() and not Path(m.name).name.startswith(".") for m in archive)
    except (tarfile.TarError, ClinicalError):
        return 0
