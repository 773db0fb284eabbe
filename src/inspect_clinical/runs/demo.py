"""Every suite on its bundled sample."""

from pathlib import Path

from inspect_ai.model import GenerateConfig

from inspect_clinical.runs.choice import choose
from inspect_clinical.runs.execute import Outcome, execute
from inspect_clinical.runs.folders import Extent
from inspect_clinical.runs.models import entrants
from inspect_clinical.runs.plan import make_plan
from inspect_clinical.scorers.metric_models import METRICS, NEURAL
from inspect_clinical.tasks.index import TASKS


def run_demo(model: str | None, log_dir: Path, max_retries: int) -> Outcome:
    """Run each task with its quick baselines, and with `model` if there is one."""
    # The neural metrics would take longer than all the rest, wherever their weights are found.
    lexical = ",".join(name for name in METRICS if name not in NEURAL)
    arguments = {"data": "sample", "mimic_repsum:metrics": lexical}
    jobs = choose([entry.name for entry in TASKS], arguments)
    models = entrants([model], {}, GenerateConfig(max_retries=max_retries)) if model else []
    return execute(make_plan(jobs, models), Extent(log_dir))
