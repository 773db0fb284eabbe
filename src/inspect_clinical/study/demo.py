"""Every suite on its bundled sample."""

import gc
from pathlib import Path

from inspect_ai.model import GenerateConfig

from inspect_clinical.scorers.text_metrics import METRICS
from inspect_clinical.study.choice import choose
from inspect_clinical.study.execute import Outcome, execute
from inspect_clinical.study.models import candidates
from inspect_clinical.study.plan import make_plan
from inspect_clinical.study.resume import RunOptions
from inspect_clinical.tasks.index import TASKS

# Inspect's own work on each sample is most of the demo's time.
LIMIT = 80


def run_demo(model: str | None, log_dir: Path, max_retries: int) -> Outcome:
    """Run each task with its quick baselines, and with `model` if there is one."""
    # The neural metrics would take longer than all the rest, wherever their weights are found.
    lexical = ",".join(name for name, metric in METRICS.items() if not metric.weights)
    given = {f"{x.name}:metrics": lexical for x in TASKS.values() if "metrics" in x.defaults}
    chosen = choose(list(TASKS), {"data": "sample", **given})
    models = candidates([model], {}, GenerateConfig(max_retries=max_retries)) if model else []
    usual = gc.get_threshold()
    # Inspect makes many small objects for each sample, and Python would keep stopping to sort them.
    gc.set_threshold(100_000)
    try:
        return execute(make_plan(chosen, models), RunOptions(log_dir, LIMIT))
    finally:
        gc.set_threshold(*usual)
