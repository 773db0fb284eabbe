"""The score table as a frame, and as a file. It holds patient text."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from inspect_ai.log import EvalLog

from inspect_clinical._messages import ClinicalError
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.logs import read_logs
from inspect_clinical.comparison.sections import sections_of
from inspect_clinical.solvers.names import model_name

Logs = str | os.PathLike[str] | EvalLog

_FIRST = {
    **dict.fromkeys(("task", "arm", "model", "id"), pl.String),
    "epoch": pl.Int64,
    **dict.fromkeys(("cluster", "status", "reply", "answer", "target"), pl.String),
}
_LAST = {
    "input_tokens": pl.Int64,
    "output_tokens": pl.Int64,
    "cost": pl.Float64,
    "seconds": pl.Float64,
    "variant": pl.String,
    "rule": pl.String,
    "prompt_cut": pl.Boolean,
}


def scores(*logs: Logs | Iterable[Logs]) -> pl.DataFrame:
    """The score table: a row for each arm, item and epoch. It holds patient text.

    Args:
        *logs: Log files, folders of them, or what Inspect's `eval` returned.

    Returns:
        The columns `task`, `arm`, `model`, `id`, `epoch`, `cluster`, `status`, `reply`, `answer`
        and `target`; then the groups, the statistics, what the call took, `variant`, the `rule`
        that read the answer, and `prompt_cut`.
    """
    sections = [s for s in sections_of(read_logs(list(log_paths(logs)), texts=True)[0]) if s.arms]
    if not sections:
        raise ClinicalError(
            "There are no scores: no log of an inspect_clinical task with a scored sample was "
            "found. Give the .eval files, or the folder that --log-dir named."
        )
    parts = zip(*(_parts(x, arm) for x in sections for arm in x.arms), strict=True)
    first, groups, stats, last = (pl.concat(part, how="diagonal_relaxed") for part in parts)
    # The user names the groups, so one may be called `status` or `label`.
    taken = {*_FIRST, *_LAST, *stats.columns}
    groups = groups.rename({name: f"group({name})" for name in groups.columns if name in taken})
    return pl.DataFrame([*first, *groups.drop(""), *stats, *last])


def log_paths(logs: Iterable[Any]) -> Iterator[Path]:
    """The files and folders that a caller in Python has given."""
    for log in logs:
        if isinstance(log, EvalLog | str | os.PathLike):
            location = log.location if isinstance(log, EvalLog) else os.fspath(log)
            yield Path(location.removeprefix("file://")).expanduser()
        elif isinstance(log, Iterable):
            yield from log_paths(log)
        else:
            raise ClinicalError(f"Give log files or folders, not a {type(log).__name__}.")


def _parts(section: Section, arm: Arm) -> tuple[pl.DataFrame, ...]:
    """An arm's first columns, its groups, its statistics and its last columns."""
    names = section.task, arm.label, model_name(arm.generation.model)
    first, groups, stats, last = [], [], [], []
    for result in arm.results:
        row, texts, usage = result.row, result.texts, result.usage
        assert texts
        place = row.id, row.epoch, row.cluster, row.status.value
        first.append((*names, *place, texts.reply, texts.answer, texts.target))
        # The nameless column keeps the frame's height where there are no groups.
        groups.append({"": "", **row.groups})
        cells = section.answer.columns(row.stats)
        nested = [name for name in cells if isinstance(cells[name], list | Mapping)]
        stats.append({**cells, **{x: json.dumps(cells[x], ensure_ascii=False) for x in nested}})
        spent = result.input_tokens, usage.output_tokens, usage.total_cost, result.seconds
        last.append((*spent, section.variant, row.rule or None, row.prompt_cut))
    return (
        pl.DataFrame(first, _FIRST, orient="row"),
        pl.DataFrame(groups, infer_schema_length=None),
        pl.DataFrame(stats, infer_schema_length=None),
        pl.DataFrame(last, _LAST, orient="row"),
    )
