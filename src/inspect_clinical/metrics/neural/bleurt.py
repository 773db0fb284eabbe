"""BLEURT in torch, from a conversion of its TensorFlow checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers

from inspect_clinical._errors import ClinicalError
from inspect_clinical.metrics.neural.encoders import batches, load, padded

MAX_TOKENS = 512


class Bleurt:
    """Scores pairs with a BERT regression model. A score may be negative or above 1."""

    def __init__(self, folder: Path, dtype: str = "float32") -> None:
        self._model, self._tokenizer = load(
            transformers.AutoModelForSequenceClassification, folder, dtype
        )
        if self._model.config.num_labels != 1:
            raise ClinicalError(f"{folder} is a classifier, where BLEURT has a single output")
        self._room = min(MAX_TOKENS, self._model.config.max_position_embeddings) - 3

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """For each (prediction, reference): the score, and whether the pair was too long to fit."""
        rows, segments, clipped = zip(*(self._encode(*pair) for pair in pairs), strict=True)
        device = self._model.device
        scores: dict[int, float] = {}
        for batch in batches([len(row) for row in rows], device):
            output = self._model(
                input_ids=padded([rows[i] for i in batch], self._tokenizer.pad_token_id, device),
                token_type_ids=padded([segments[i] for i in batch], 0, device),
                attention_mask=padded([[1] * len(rows[i]) for i in batch], 0, device),
            )
            scores |= dict(zip(batch, output.logits[:, 0].float().tolist(), strict=True))
        return [(scores[i], clipped[i]) for i in range(len(pairs))]

    def _encode(self, prediction: str, reference: str) -> tuple[list[int], list[int], bool]:
        first, second = (
            self._tokenizer.encode(
                text, add_special_tokens=False, split_special_tokens=True, verbose=False
            )
            for text in (reference, prediction)
        )
        clipped = len(first) + len(second) > self._room
        # By hand, since the tokenizer breaks a tie the other way.
        while len(first) + len(second) > self._room:
            (first if len(first) > len(second) else second).pop()
        start, end = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        segments = [0] * (len(first) + 2) + [1] * (len(second) + 1)
        return [start, *first, end, *second, end], segments, clipped
