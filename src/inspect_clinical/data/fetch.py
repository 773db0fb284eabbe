"""Fetching whole sources and metric weights ahead of a run."""

from collections.abc import Sequence
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._files import write_file
from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data.hub import fetch_hub_set, find_hub_set
from inspect_clinical.data.sources import Source, fetch_file, find, is_pinned, sources
from inspect_clinical.data.weights import WEIGHTS, fetch_weights, find_weights


def fetchable(names: Sequence[str]) -> list[str]:
    """The names, checked; or, if there are none, every open source."""
    known = [*sources(), *WEIGHTS]
    if unknown := [name for name in names if name not in known]:
        raise ClinicalError(f"There is no source {unknown[0]}. Choose from {listed(known)}.")
    return list(names) or [name for name, entry in sources().items() if entry.access == "open"]


def fetch(name: str, root: Path | None = None) -> Path:
    """Make a source ready, in `root/<name>` if given, and return its folder."""
    if name in WEIGHTS:
        return (None if root else find_weights(WEIGHTS[name])) or fetch_weights(WEIGHTS[name], root)
    entry = sources()[name]
    folder = (root or _settings.cache_folder() / "data") / name
    if entry.hub:
        return (None if root else find_hub_set(entry)) or fetch_hub_set(entry, folder)
    for file in entry.files:
        here = find(name, file.name)
        if here and not file.url:
            ready = here
        elif here and is_pinned(file, here):
            ready = (folder / file.name).with_name(here.name) if root else here
            if root:
                write_file(ready, here.read_bytes())
        else:
            ready = fetch_file(entry, file, folder)
    return ready.parents[len(Path(file.name).parts) - 1]


def readiness(entry: Source) -> str:
    """Whether a source is here, in a few words. This opens no connection."""
    if find_hub_set(entry) if entry.hub else all(find(entry.name, f.name) for f in entry.files):
        return "ready"
    if entry.obtain:
        return "needs credentials" if entry.access == "restricted" else "needs a download by hand"
    return "missing (offline)" if _settings.offline() else "downloads on first use"
