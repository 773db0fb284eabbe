"""Inspect's entry point. Every `inspect eval` imports it, so it loads no heavy library."""

import inspect_clinical.baselines.provider  # noqa: F401
from inspect_clinical.tasks.repsum import mimic_repsum
from inspect_clinical.tasks.repsum_perplexity import mimic_repsum_perplexity

# The tasks, which the package exports too.
__all__ = [
    "mimic_repsum",
    "mimic_repsum_perplexity",
]
