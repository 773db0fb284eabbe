"""Every suite on its bundled sample."""

import gc
from pathlib import Path

from inspect_ai.model import GenerateConfig

from inspect_clinical.runs.choice import choose
from inspect_clinical.runs.execute import Outcome, execute
from inspect_clinical.runs.folders import Extent
from inspect_clinical.runs.models import entrants
from inspect_clinical.runs.plan import make_plan
from inspect_clinical.scorers.metric_models import METRICS, NEURAL
from inspect_clinical.tasks.index import TASKS

# Inspect's own work on each sample is most of the demo's time.
LIMIT = 80


def run_demo(model: str | None, log_dir: Path, max_retries: int) -> Outcome:
    """Run each task with its quick baselines, and with `model` if there is one."""
    # The neural metrics would take longer than all the rest, wherever their weights are found.
    lexical = ",".join(name for name in METRICS if name not in NEURAL)
    arguments = {"data": "sample", "mimic_repsum:metrics": lexical}
    jobs = choose([entry.name for entry in TASKS], arguments)
    models = entrants([model], {}, GenerateConfig(max_retries=max_retries)) if model else []
    usual = gc.get_threshold()
    # Inspect makes many small objects for each sample, and Python would keep stopping to sort them.
    gc.set_threshold(100_000)
    try:
        return execute(make_plan(jobs, models), Extent(log_dir, LIMIT))
    finally:
        gc.set_threshold(*usual)
