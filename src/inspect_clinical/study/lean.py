"""A baseline's log, written without Inspect's work on each sample."""

from pathlib import Path

from inspect_clinical.study.resume import Run


def is_lean(run: Run) -> bool:
    """Whether `write_log` can make this run."""
    return False


def write_log(run: Run) -> Path:
    """Make a whole run of a baseline that is fitted. The caller holds its folder's lock."""
    raise NotImplementedError
