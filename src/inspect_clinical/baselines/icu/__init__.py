"""The ICU baselines. `catalog` names them, `trainer` says how to add one, `fitting` fits them."""

from typing import Any

from inspect_clinical.baselines.provider import Answerer, Reference


def fit(name: str, reference: Reference, /, **model_args: Any) -> Answerer:
    """Fit or load a baseline, and predict every sample of the run at once."""
    # Every `inspect eval` imports this package for its catalog, and must not pay for NumPy.
    from inspect_clinical.baselines.icu.answering import answerer

    return answerer(name, reference, model_args)
