"""BERTScore F1, with the tokens that bert-score gave on transformers 4."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from bert_score.utils import greedy_cos_idf

from inspect_clinical._errors import ClinicalError
from inspect_clinical.metrics.neural.encoders import batches, load, padded

MAX_TOKENS = 512

# bert-score puts a space before the text for these, and transformers 5 silently drops it.
_PREFIX_SPACE = ("roberta", "gpt2", "bart", "longformer")


class BertScore:
    """Scores pairs with one encoder layer, without idf weights or rescaling.

    Args:
        folder: The encoder.
        layer: Which layer's output to compare. By default 17 for an encoder of roberta-large's
            depth, as in lm-eval, and otherwise the last.
        dtype: `bfloat16` is several times faster where the hardware has it, and less exact.
    """

    def __init__(self, folder: Path, layer: int | None = None, dtype: str = "float32") -> None:
        config = transformers.AutoConfig.from_pretrained(folder)
        depth = config.num_hidden_layers
        self.layer: int = layer or (17 if depth == 24 else depth)
        if self.layer > depth:
            raise ClinicalError(f"{folder} has {depth} layers, so there is no layer {self.layer}")
        self._model, self._tokenizer = load(
            transformers.AutoModel, folder, dtype, num_hidden_layers=self.layer
        )
        self._prefix = " " if config.model_type in _PREFIX_SPACE else ""
        # A tokenizer saved without a limit reports a huge one. RoBERTa reserves two positions.
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS)
        positions -= 2 * ("roberta" in config.model_type)
        self._limit = min(MAX_TOKENS, self._tokenizer.model_max_length, positions)
        self._ends = {self._tokenizer.cls_token_id, self._tokenizer.sep_token_id}

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """For each (prediction, reference): the F1, and whether a text was too long to fit."""
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        ids = {text: self._encode(text, self._limit) for text in texts}
        clipped = {
            text
            for text in texts
            if len(ids[text]) == self._limit < len(self._encode(text, self._limit + 1))
        }
        vectors = dict(zip(texts, self._embed(list(ids.values())), strict=True))

        def f1(prediction: str, reference: str) -> float:
            sides = []
            for text in (reference, prediction):
                weights = torch.tensor([[float(token not in self._ends) for token in ids[text]]])
                if not weights.any():
                    return 0.0
                # It normalises in place, and a text may be in several pairs.
                sides += [vectors[text][None].clone(), torch.ones_like(weights), weights]
            return float(greedy_cos_idf(*sides)[2])

        return [(f1(*pair), not clipped.isdisjoint(pair)) for pair in pairs]

    def _encode(self, text: str, limit: int) -> list[int]:
        text = text.strip()
        return list(
            self._tokenizer.encode(text and self._prefix + text, truncation=True, max_length=limit)
        )

    def _embed(self, rows: list[list[int]]) -> list[torch.Tensor]:
        device = self._model.device
        vectors: dict[int, torch.Tensor] = {}
        for batch in batches([len(row) for row in rows], device):
            ids = padded([rows[i] for i in batch], self._tokenizer.pad_token_id or 0, device)
            mask = padded([[1] * len(rows[i]) for i in batch], 0, device)
            states = self._model(ids, attention_mask=mask)[0].float().cpu()
            vectors |= {i: state[: len(rows[i])] for i, state in zip(batch, states, strict=True)}
        return [vectors[i] for i in range(len(rows))]
