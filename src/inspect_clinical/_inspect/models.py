"""Inspect's own record of models, to which a run adds prices."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.model import _model_info


@contextmanager
def model_info_restored() -> Iterator[None]:
    """Undo what `set_model_info` does inside the block."""
    before = dict(_model_info._custom_models)
    try:
        yield
    finally:
        _model_info._custom_models.clear()
        _model_info._custom_models.update(before)
        _model_info._result_cache.clear()
