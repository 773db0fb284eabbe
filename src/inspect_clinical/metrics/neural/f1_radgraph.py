"""F1-RadGraph at the partial level, with the radgraph package's own annotator and reward."""

import contextlib
import io
import warnings
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import transformers

from inspect_clinical.metrics.neural.encoders import quiet_transformers
from inspect_clinical.metrics.neural.once import encodings, is_keeping

with warnings.catch_warnings():  # Importing it turns deprecation warnings on for everyone.
    warnings.simplefilter("ignore")
    from radgraph import RadGraph
    from radgraph.rewards import compute_reward

MODEL = "radgraph-xl"

# It warns of every one-word impression, such as "Normal", and annotates it all the same.
warnings.filterwarnings("ignore", "Document .* has a sentence with a single token")


class F1Radgraph:
    """Scores pairs with the model in `root/radgraph-xl/`."""

    def __init__(self, root: Path) -> None:
        restore_tokenizer_methods()
        with (
            contextlib.redirect_stdout(io.StringIO()),
            quiet_transformers(),
            warnings.catch_warnings(action="ignore"),
        ):
            self._model = RadGraph(model_type=MODEL, model_cache_dir=str(root))
        # For `inspect eval`, where nothing else keeps them: references and normal reports recur.
        self._recent = lru_cache(maxsize=20_000)(self._annotate)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """For each (prediction, reference): the F1, and False, since any length fits."""
        annotate = self._annotate if is_keeping() else self._recent
        found = encodings(self, chain.from_iterable(pairs), lambda new: [*map(annotate, new)])
        return [(partial_reward(found[ours], found[theirs]), False) for ours, theirs in pairs]

    @torch.no_grad()
    def _annotate(self, text: str) -> dict[str, Any]:
        return {"entities": self._model([text])["0"]["entities"]}


def partial_reward(prediction: dict[str, Any], reference: dict[str, Any]) -> float:
    """The F1 of two annotations' (tokens, label, has a relation) sets."""
    return float(compute_reward(prediction, reference, "partial"))


def restore_tokenizer_methods() -> None:
    """Give BERT's tokenizer the two methods that radgraph calls and transformers 5 removed."""

    def encode_plus(self: Any, text: Any, text_pair: Any = None, **options: Any) -> Any:
        return self(text, text_pair, **options)

    def build_inputs_with_special_tokens(self: Any, ids: list[int]) -> list[int]:
        return [self.cls_token_id, *ids, self.sep_token_id]

    for method in (encode_plus, build_inputs_with_special_tokens):
        if not hasattr(transformers.BertTokenizer, method.__name__):
            setattr(transformers.BertTokenizer, method.__name__, method)
