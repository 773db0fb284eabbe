"""Clinical benchmarks for Inspect AI."""

from inspect_clinical._errors import ClinicalError

__all__ = ["ClinicalError"]
