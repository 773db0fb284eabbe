"""What a test does when real data or weights are not there."""

import os
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
_STRICT = bool(os.environ.get("INSPECT_CLINICAL_TEST_STRICT"))


def missing(what):
    """Skip, unless this run was promised everything."""
    (pytest.fail if _STRICT else pytest.skip)(f"needs {what}")


def hub_model(name):
    """The folder of a model in the Hugging Face cache; `make models` puts it there."""
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(name, "model.safetensors")
    if not isinstance(weights, str):
        missing(f"the weights of {name}: run `make models`")
    return Path(weights).parent
