"""What a test does when real data or weights are not there."""

import os
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
_STRICT = bool(os.environ.get("INSPECT_CLINICAL_TEST_STRICT"))


def missing(what):
    """Skip, unless this run was promised everything."""
    (pytest.fail if _STRICT else pytest.skip)(f"needs {what}")
