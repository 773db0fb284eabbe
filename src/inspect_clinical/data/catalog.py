"""Text datasets by name, so that a baseline can load what its task loaded."""

from typing import Any

from inspect_clinical.data.items import TextData
from inspect_clinical.data.reports import load_reports


def load_text(dataset: str, options: dict[str, Any]) -> TextData:
    """Load a dataset with the options that its task gave."""
    return {"mimic_repsum": load_reports}[dataset](**options)
