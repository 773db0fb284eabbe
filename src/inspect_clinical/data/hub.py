"""Datasets on the Hugging Face Hub, and local folders of the same layout."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from inspect_clinical import _settings
from inspect_clinical._files import locked, write_errors
from inspect_clinical._messages import ClinicalError, MissingDataError, notice
from inspect_clinical.data.formats import squeezed
from inspect_clinical.data.sources import Source, source_folders
from inspect_clinical.data.tables import Table

SPLITS = ("train", "validation", "test")


def split_files(folder: Path, split: str) -> list[Path]:
    """A split's Parquet shards, in order."""
    patterns = (f"{split}*.parquet", f"data/{split}*.parquet")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def find_hub_set(entry: Source) -> Path | None:
    """The folder of a Hub set that is on this machine."""
    return next((f for f in source_folders(entry.name) if split_files(f, "test")), None)


def fetch_hub_set(entry: Source, folder: Path) -> Path:
    """Download a Hub set's Parquet files. The folder appears only when they are all there."""
    from huggingface_hub import snapshot_download

    assert entry.hub
    refuse_offline(entry.hub)
    with locked(folder):
        if split_files(folder, "test"):
            return folder
        # A fixed name, so that an interrupted download resumes.
        scratch = folder.with_name(f".{folder.name}.part")
        with hub_errors(entry.hub):
            notice(f"Downloading {entry.hub}. Licence: {entry.licence}.")
            snapshot_download(
                entry.hub,
                repo_type="dataset",
                allow_patterns=["*.parquet"],
                local_dir=scratch,
                endpoint=os.environ.get("HF_ENDPOINT"),
            )
        if not all(split_files(scratch, split) for split in SPLITS):
            raise MissingDataError(f"{entry.hub} could not be downloaded: a split is missing.")
        with write_errors(folder):
            scratch.replace(folder)
    return folder


def refuse_offline(name: str) -> None:
    """Stop before a download from the Hub if the user has forbidden connections."""
    if _settings.offline():
        raise MissingDataError(f"{name} is not on this machine, and {_settings.OFFLINE} is set.")


@contextmanager
def hub_errors(repository: str) -> Iterator[None]:
    """Report a failed download in one line."""
    try:
        yield
    except Exception as error:  # The client raises its own, its transport's and the disk's.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise MissingDataError(
            f"{repository} could not be downloaded from the Hugging Face Hub ({cause})."
        ) from None


def read_split(folder: Path, split: str, columns: Sequence[str]) -> Table | None:
    """Those of `columns` that a split has, read through `datasets`; None if there is no split."""
    import datasets
    from pyarrow import ArrowException, parquet

    files = split_files(folder, split)
    if not files:
        return None
    try:
        names = parquet.read_schema(files[0]).names
        ours = {name: c for name in names for c in columns if squeezed(name) == squeezed(c)}
        rows = sum(parquet.read_metadata(path).num_rows for path in files)
        if not rows:
            raise ClinicalError(f"{files[0]} has no rows. Copy or download it again.")
        # `datasets` writes a copy as it reads, which must not outlive the call: it is patient text.
        with tempfile.TemporaryDirectory() as scratch:
            dataset = datasets.Dataset.from_parquet(
                [*map(str, files)], columns=[*ours] or None, cache_dir=scratch, keep_in_memory=True
            )
            frame = dataset.to_polars().rename(ours).select(pl.all().cast(pl.String).fill_null(""))
    except (ArrowException, datasets.exceptions.DatasetsError, pl.exceptions.PolarsError, OSError):
        raise ClinicalError(
            f"The {split} files in {folder} are not whole Parquet files with the same text "
            "columns. Copy or download them again."
        ) from None
    places = pl.int_range(1, rows + 1, eager=True)
    return Table(folder, frame, places, f"{split} row", saved_as=names)
