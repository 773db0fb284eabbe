"""The demo: a small study of invented arms, and then every other task on its bundled sample."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from inspect_clinical._files import write_file
from inspect_clinical._messages import notice, quietly
from inspect_clinical.data.own import sample_path
from inspect_clinical.report.comparison import Comparison
from inspect_clinical.report.frames import csv_text
from inspect_clinical.study import invented
from inspect_clinical.study.choice import choose
from inspect_clinical.study.conduct import conduct
from inspect_clinical.study.design import Flags, Study, from_file
from inspect_clinical.study.models import candidates
from inspect_clinical.tasks.index import TASKS

# Each task's samples, which a hosted model would be paid for.
LIMIT = 80


def run_demo(model: str | None, out: Path, show: Callable[[Comparison, Path], None]) -> None:
    """Run the demo's study, with `model` as a further arm of every task if there is one."""
    flags = Flags(log_dir=str(out / "logs"), out=out, limit=LIMIT)
    models = candidates([model], {}, flags.config) if model else []
    notice("Running a small study, and every other task, on invented data.")
    # A real model is slow, and may fail, so its progress shows.
    with quietly(not model):
        study = _with_inputs(out / "inputs", flags)
        rest = [name for name in TASKS if name not in (task.name for task in study.tasks)]
        tasks = [*study.tasks, *choose(rest, {"data": "sample"})]
        conduct(replace(study, tasks=tasks, candidates=[*models, *study.candidates]), show)


def _with_inputs(folder: Path, flags: Flags) -> Study:
    """Write the study and its files, but for any that the user may have changed."""

    def write(name: str, text: str) -> None:
        if not (folder / name).exists():
            write_file(folder / name, text)

    write("study.yaml", sample_path("study.yaml").read_text("utf-8"))
    write("reports.csv", csv_text(invented.REPORT_COLUMNS, invented.reports()))
    _, risk_task = from_file(sample_path("study.yaml"), flags).tasks
    outcomes = {stay.id: stay.target == "1" for stay in risk_task.build().content.items}
    write("risks.csv", csv_text(("id", "reply"), invented.risks(outcomes)))
    return from_file(folder / "study.yaml", flags)
