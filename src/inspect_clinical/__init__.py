"""Clinical benchmarks for Inspect AI.

The public Python names are `ClinicalError` and the tasks, such as `mimic_repsum`.
"""

from typing import Any

from inspect_clinical._errors import ClinicalError

__all__ = ["ClinicalError"]


def __getattr__(name: str) -> Any:
    # Lazily, because importing Inspect takes a second and `--help` should not.
    from importlib import import_module
    from importlib.util import find_spec

    if not name.startswith("_") and not find_spec(f"{__name__}.{name}"):
        tasks = import_module(f"{__name__}._registry")
        if name in tasks.__all__:
            return getattr(tasks, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
