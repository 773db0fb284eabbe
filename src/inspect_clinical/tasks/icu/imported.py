"""The ICU's own forms of predictions: a column of the stays, and the reference's files."""

from collections.abc import Callable

import numpy as np
import polars as pl

from inspect_clinical._files import digest, file_sha256
from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.data.tables import iter_table
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.predictions import read_predictions
from inspect_clinical.icu.terms import Task
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.tasks.imported import ImportArguments, Imported, report_missing, write_numbers


def import_predictions(
    task: Task,
    cohort: Cohort,
    samples: pl.DataFrame,
    answer: Answer,
    given: ImportArguments,
    as_replies: Callable[[], Imported],
) -> Imported:
    """The `Importer` of an ICU task."""
    if given.column:
        return _from_column(task, cohort, samples, answer, given)
    if given.columns or not given.path.is_file():
        return as_replies()
    first = next(iter_table(given.path, ("id", "reply", "stay", "prediction", "pred_1")))
    if "stay" not in first or not ("prediction" in first or "pred_1" in first):
        return as_replies()
    strict = task == "phenotyping"
    values, _ = read_predictions(given.path, task, samples, given.decimal, probabilities=strict)
    if isinstance(answer, Probability):
        written, fill = write_numbers(values.tolist(), answer, given, str(given.path))
    elif strict:
        written, fill = list(map(answer.write, values)), None
    else:
        # A negative stay is no answer in a reply, and the measures raise it to 0 in any case.
        hours = np.where(values == given.missing, values, np.maximum(values, 0))
        written, fill = write_numbers(hours.tolist(), answer, given, str(given.path))
    found = {name: reply for name, reply in zip(samples["id"], written, strict=True) if reply}
    report_missing(str(given.path), len(found), len(samples))
    checksum = digest([file_sha256(given.path)])[:12]
    return Imported(found, checksum, fill)


def _from_column(
    task: Task, cohort: Cohort, samples: pl.DataFrame, answer: Answer, given: ImportArguments
) -> Imported:
    if not isinstance(answer, Probability):
        raise ClinicalError(
            f"-M column= gives one risk for a stay, so it suits mortality and decompensation. For "
            f"{task}, give -M file=PATH, a table of id and reply."
        )
    values, where = cohort.score(given.column or ""), f"The column {given.column}"
    written, fill = write_numbers(values.to_list(), answer, given, where)
    by_stay = dict(zip(cohort.stays["stay"], written, strict=True))
    found = {name: by_stay[stay] for name, stay in samples["id", "stay"].rows() if by_stay[stay]}
    report_missing(where, len(found), len(samples))
    if task == "decompensation":
        notice_once(
            f"{where} has one value for all of a stay's hours. If it was worked out after hour 5, "
            "it has seen readings that the earlier samples' prompts do not show."
        )
    return Imported(found, digest(by_stay)[:12], fill)
