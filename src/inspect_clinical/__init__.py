"""Clinical benchmarks for Inspect AI.

The public names are those of `__all__` and the tasks, such as `mimic_repsum`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from inspect_clinical._messages import ClinicalError

if TYPE_CHECKING:
    from inspect_clinical.comparison.table import scores as scores
    from inspect_clinical.data.items import Item as Item
    from inspect_clinical.findings.reader import read_findings as read_findings
    from inspect_clinical.report.comparison import Comparison as Comparison
    from inspect_clinical.report.comparison import compare as compare
    from inspect_clinical.scorers.choice import Choice as Choice
    from inspect_clinical.scorers.entities import Entities as Entities
    from inspect_clinical.scorers.hours import Hours as Hours
    from inspect_clinical.scorers.labels import Label as Label
    from inspect_clinical.scorers.labels import LabelSet as LabelSet
    from inspect_clinical.scorers.probability import Probability as Probability
    from inspect_clinical.scorers.summary import Summary as Summary
    from inspect_clinical.study.conduct import run_study as run_study
    from inspect_clinical.tasks.own import clinical_task as clinical_task

_MODULES = {
    "scores": "comparison.table",
    "compare": "report.comparison",
    "Comparison": "report.comparison",
    "run_study": "study.conduct",
    "Item": "data.items",
    "read_findings": "findings.reader",
    "Choice": "scorers.choice",
    "Entities": "scorers.entities",
    "Hours": "scorers.hours",
    "Label": "scorers.labels",
    "LabelSet": "scorers.labels",
    "Probability": "scorers.probability",
    "Summary": "scorers.summary",
    "clinical_task": "tasks.own",
}
__all__ = ["ClinicalError", *_MODULES]


def __getattr__(name: str) -> Any:
    # Lazily, because importing Inspect takes a second and `--help` should not.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if not name.startswith("_") and not find_spec(f"{__name__}.{name}"):
        tasks = import_module(f"{__name__}._registry").FUNCTIONS
        if name in tasks:
            return tasks[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
