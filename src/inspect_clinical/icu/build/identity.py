"""Telling open data from credentialed data by its stays, since a folder's name proves nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from inspect_clinical._files import digest
from inspect_clinical.data.locate import is_pinned
from inspect_clinical.data.origin import Origin, in_restricted_source
from inspect_clinical.data.sources import source

MIMIC = Origin("mimic_iii", "", "restricted", credentialed=True)
OWN = Origin("own", "", "restricted")

# Checksums of the sorted file names of all of a source's stays.
_OPEN = {
    "1a9539c812d3a249b762456f88091f0188bab19e71c76c94d116e33a9d7ac22b": "mimic_iii_demo",
    # Those of the demo's stays that the hourly tasks list, and those that mortality does.
    "7d43b5ee4ce1f963e74674090cdcdfe289cf83422f5938ac12eea2c567169e1c": "mimic_iii_demo",
    "b502a7d3697735efddca4d3a6ff836ec42dce2031fea9987d25a625424ab851c": "mimic_iii_demo",
    "2db78d02638a8cb13ed2f7858efd9601e4d6a697509897af5f16ba165bc3524b": "challenge_2012",
}


def identify(origin: Origin, names: Iterable[str], paths: Sequence[Path]) -> Origin:
    """Settle a cohort's origin.

    Args:
        origin: What its layout suggests.
        names: The `file` of each stay.
        paths: What it was built from.
    """
    if any(map(in_restricted_source, paths[:1])):
        return replace(origin, access="restricted", credentialed=True)
    name = _OPEN.get(digest(sorted(names)))
    if name is None:
        return origin
    files = {file.name: file for file in source(name).files}
    pinned = all(
        (file := files.get(path.name) or files.get(path.stem)) and is_pinned(file, path)
        for path in paths
    )
    return Origin(name, origin.fingerprint, "open", pinned)
