"""The names that studies have given to arms. They are kept beside the logs, which never change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from inspect_clinical._files import digest, locked, read_versioned, write_versioned
from inspect_clinical._messages import notice_once
from inspect_clinical.comparison.logs import Log, read_header

_FILE, _FORMAT, _VERSION = ".arms.json", "inspect_clinical arm names", 1


def keep_names(log_dir: Path, names: Mapping[Path, str]) -> None:
    """Record these logs' names. A run of the same items that had one of them gives it up."""
    if not names:
        return
    new = {
        log.header.eval.eval_id: (names[log.path], digest(log.identity.items)[:12])
        for log in map(read_header, names)
    }
    with locked(log_dir / _FILE):
        kept = {key: x for key, x in _read(log_dir / _FILE).items() if x not in new.values()}
        write_versioned(log_dir / _FILE, _FORMAT, _VERSION, {"logs": kept | new})


def kept_names(logs: Sequence[Log]) -> dict[Path, str]:
    """The name of each log that has one. A log lies in its log folder, or one level below."""
    folders = {folder for log in logs for folder in log.path.absolute().parents[:2]}
    known = {key: x for folder in sorted(folders) for key, x in _read(folder / _FILE).items()}
    return {log.path: known[key][0] for log in logs if (key := log.header.eval.eval_id) in known}


def _read(path: Path) -> dict[str, tuple[str, str]]:
    """Each log's name and a checksum of its items, by its id."""
    if not path.exists():
        return {}
    try:
        logs = read_versioned(path, _FORMAT, _VERSION, "list of names")["logs"]
        return {key: (str(name), items) for key, (name, items) in logs.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        notice_once(f"{path} is damaged, so arms go by their models until their study runs again.")
        return {}
