"""Every suite on its bundled sample."""

from pathlib import Path

from inspect_ai import eval as run_eval
from inspect_ai.log import EvalLog

from inspect_clinical._errors import ClinicalError
from inspect_clinical._inspect import PrerequisiteError
from inspect_clinical._progress import notice
from inspect_clinical.tasks.index import TASKS


def run_demo(model: str | None, out: Path) -> list[EvalLog]:
    """Run each generating task with its baselines, and with `model` if there is one."""
    logs = []
    for entry in (entry for entry in TASKS if entry.generates):
        models = [f"baseline/{name}" for name in entry.baselines] + ([model] if model else [])
        notice(f"{entry.name}: {', '.join(models)}")
        try:
            logs += run_eval(
                f"inspect_clinical/{entry.name}",
                model=models,
                task_args={"data": "sample"},
                log_dir=str(out),
                display="none",
            )
        except (PrerequisiteError, ValueError) as error:
            raise ClinicalError(str(getattr(error, "message", error))) from None
    return logs
