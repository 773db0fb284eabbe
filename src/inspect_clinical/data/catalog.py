"""Text datasets by name, so that a baseline can load what its task loaded."""

from typing import Any

from inspect_clinical.data.clinicbench.load import load_clinicbench
from inspect_clinical.data.items import TextData
from inspect_clinical.data.reports import load_reports


def load_text(dataset: str, options: dict[str, Any]) -> TextData:
    """Load a dataset with the options that its task gave."""
    if dataset == "mimic_repsum":
        return load_reports(**options)
    return load_clinicbench(dataset, **options)
