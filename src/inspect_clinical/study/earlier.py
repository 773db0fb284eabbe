"""The arms that earlier commands left in a log folder, so that a report forgets none of them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.comparison.arms import shared_rules
from inspect_clinical.comparison.logs import Log, read_header
from inspect_clinical.study.attempts import finished
from inspect_clinical.study.models import PREDICTIONS


def earlier_arms(paths: Sequence[Path], log_dir: Path) -> list[Path]:
    """The folder's logs of other arms on the same items as these logs."""
    ours, others = list(map(read_header, paths)), []
    known = {path.resolve() for path in paths}
    for path in sorted([*log_dir.glob("[!.]*/[!.]*.eval"), *log_dir.glob("[!.]*.eval")]):
        with suppress(ClinicalError):
            if path.resolve() not in known:
                others.append(read_header(path))
    tables, found, apart = set(map(_table, ours)), [], []
    for log in others:
        if _table(log) not in tables:
            apart.append(log.metadata["task"])
        elif not any(_is_attempt(log, own) for own in ours) and finished(log):
            found.append(log.path)
    if names := sorted(set(apart)):
        names = names if len(names) < 5 else [*names[:3], f"{len(names) - 3} more tasks"]
        notice(
            f"This report leaves out other runs of {listed(names, 'and')}. "
            f"`inspect-clinical report {log_dir}` covers them all."
        )
    return found


def _table(log: Log) -> str:
    return digest([log.identity.items, shared_rules(log), log.metadata["shard"]])


def _is_attempt(log: Log, own: Log) -> bool:
    """Whether a log is a pilot of one of this command's runs, or a run that it replaces."""
    first, second = (x.header.eval for x in (log, own))
    if first.model == second.model == PREDICTIONS and first.model_args == second.model_args:
        return _table(log) == _table(own)  # The file has been edited since.
    a, b = (x.identity.generation.as_read for x in (log, own))
    elsewhere = a.server and b.server and a.server["endpoint"] != b.server["endpoint"]
    return _table(log) == _table(own) and a.request == b.request and not elsewhere
