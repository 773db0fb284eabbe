"""`compare` and its `Comparison`: a report for a program, or for a notebook."""

import html
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from inspect_clinical._files import write_file
from inspect_clinical._messages import ClinicalError
from inspect_clinical.comparison.analysis import Report, analyse
from inspect_clinical.comparison.question import Question
from inspect_clinical.comparison.table import Logs, log_paths
from inspect_clinical.report import documents, frames, paper, resolved, wording
from inspect_clinical.report.frames import csv_text
from inspect_clinical.report.page import page


class Comparison:
    """Arms compared, with no patient text. A notebook shows its page."""

    def __init__(self, report: Report) -> None:
        self.report = report  # What the formats are made from. It is not a public name.

    @cached_property
    def results(self) -> pl.DataFrame:
        """Each arm's figures, in the columns of `results.csv`. An undefined value is null."""
        return frames.frame(frames.RESULTS, frames.result_rows(self.report))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Each paired difference and its verdict, in the columns of `comparisons.csv`."""
        return frames.frame(frames.COMPARISONS, frames.comparison_rows(self.report))

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write the report in every format, and return the path of its page."""
        report, out = self.report, Path(folder).expanduser()
        # All are made before any is written, so that a failure leaves the old set whole.
        files = {
            "results.csv": csv_text(list(frames.RESULTS), frames.result_rows(report)),
            "comparisons.csv": csv_text(list(frames.COMPARISONS), frames.comparison_rows(report)),
            "results.md": documents.markdown(report),
            "results.tex": documents.latex(report),
            "table.tex": paper.latex(report),
            "table.md": paper.markdown(report),
            "table.csv": csv_text(*paper.cells(report)),
            resolved.file_name(out): resolved.study_text(report),
            "index.html": page(report),
        }
        for name, text in files.items():
            write_file(out / name, text)
        return out / "index.html"

    def __repr__(self) -> str:
        return "\n".join(wording.in_brief(self.report))

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles and the notebook's leave each other alone.
        style = "width: 100%; height: 48rem; border: 0; background: white"
        source = html.escape(page(self.report, framed=True))
        return f'<iframe sandbox title="Comparison" style="{style}" srcdoc="{source}"></iframe>'


def compare(
    *logs: Logs | Iterable[Logs],
    reference: str | None = None,
    alert_budget: float | Sequence[float] = (),
    sensitivity: float | Sequence[float] = (),
) -> Comparison:
    """Compare the arms in some logs, as `inspect-clinical report` does.

    Args:
        *logs: Log files, folders of them, or what Inspect's `eval` returned.
        reference: The arm that the others are held against, by its name or its model's.
        alert_budget: For a risk task, the share of samples that may raise an alert, or several.
        sensitivity: Likewise, the share of events that a threshold is to catch.
    """
    paths, question = list(log_paths(logs)), Question(reference=reference)
    budgets, wanted = _shares("alert_budget", alert_budget), _shares("sensitivity", sensitivity)
    return Comparison(analyse(paths, {}, budgets, (), question, wanted))


def _shares(name: str, given: float | Sequence[float]) -> list[float]:
    shares = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(x, int | float) and 0 < x <= 1 for x in shares):
        raise ClinicalError(f"{name} takes shares over 0 and at most 1, such as 0.1 for 10%.")
    return [float(x) for x in shares]
