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
from inspect_clinical.study.design import Flags, from_file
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
        study = from_file(_write_inputs(out / "inputs"), flags)
        rest = [name for name in TASKS if name not in (task.name for task in study.tasks)]
        tasks = [*study.tasks, *choose(rest, {"data": "sample"})]
        conduct(replace(study, tasks=tasks, candidates=[*models, *study.candidates]), show)


def _write_inputs(folder: Path) -> Path:
    """Write the study beside its files, but for any that the user may have changed."""
    stays = choose(["icu_mortality"], {"data": "sample"})[0].build().content.items
    outcomes = {stay.id: stay.target == "1" for stay in stays}
    files = {
        "reports.csv": csv_text(invented.REPORT_COLUMNS, invented.reports()),
        "risks.csv": csv_text(invented.RISK_COLUMNS, invented.risks(outcomes)),
        "study.yaml": sample_path("study.yaml").read_text("utf-8"),
    }
    for name, text in files.items():
        if not (folder / name).exists():
            write_file(folder / name, text)
    return folder / "study.yaml"
