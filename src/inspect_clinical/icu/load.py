"""From a task's `data` argument to a cohort."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._files import locked
from inspect_clinical.icu.build.synthetic import draft_sample
from inspect_clinical.icu.build.write import write_cohort
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.folders import atomic_folder
from inspect_clinical.icu.manifest import is_cohort


def load_cohort(data: str | Path | None = None, columns: Mapping[str, str] | None = None) -> Cohort:
    """The cohort that `data` names, built and cached first if need be."""
    if data != "sample":
        return _open(Path(data or "mimic_iii"))
    folder = _settings.cache_folder() / "cohorts" / "sample-0"
    with locked(folder):
        if not is_cohort(folder):
            with atomic_folder(folder) as scratch:
                write_cohort(draft_sample(), scratch).write(scratch)
    return _open(folder)


_open = lru_cache(maxsize=4)(Cohort)
