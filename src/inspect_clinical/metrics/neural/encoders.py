"""BERTScore and BLEURT: loading an encoder, and feeding it texts of like length together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from inspect_clinical._messages import ClinicalError
from inspect_clinical.metrics.neural.once import encodings

MAX_TOKENS = 512

# bert-score puts a space before the text for these, and transformers 5 silently drops it.
_PREFIX_SPACE = ("roberta", "gpt2", "bart", "longformer")

# On a processor, larger batches leave its cache and pad more; a GPU wants them full.
_TOKENS_PER_BATCH = {"cpu": 1024}
_TOKENS_PER_GPU_BATCH = 16_384

# Padding is wasted work, so a batch ends where lengths have grown by this factor.
_SPREAD = 1.15


class BertScore:
    """BERTScore F1, with the tokens that bert-score gave on transformers 4.

    It compares one encoder layer, without idf weights or rescaling.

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
        self._model, self._tokenizer = _load(
            transformers.AutoModel, folder, dtype, num_hidden_layers=self.layer
        )
        self._prefix = " " if config.model_type in _PREFIX_SPACE else ""
        # A tokenizer saved without a limit reports a huge one. RoBERTa reserves two positions.
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS)
        positions -= 2 if "roberta" in config.model_type else 0
        self._limit = min(MAX_TOKENS, self._tokenizer.model_max_length, positions)
        self._ends = {self._tokenizer.cls_token_id, self._tokenizer.sep_token_id}

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """For each (prediction, reference): the F1, and whether a text was too long to fit."""
        from bert_score.utils import greedy_cos_idf  # Here, since BLEURT does without it.

        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        ids = {text: self._encode(text, self._limit) for text in texts}
        clipped = {
            text
            for text in texts
            if len(ids[text]) == self._limit < len(self._encode(text, self._limit + 1))
        }
        vectors = encodings(self, texts, lambda new: self._vectors([ids[text] for text in new]))

        def f1(prediction: str, reference: str) -> float:
            sides = []
            for text in (reference, prediction):
                weights = torch.tensor([[float(token not in self._ends) for token in ids[text]]])
                if not weights.any():
                    return 0.0
                # It normalises in place, and a text may be in several pairs.
                sides += [torch.tensor(vectors[text][None]), torch.ones_like(weights), weights]
            return float(greedy_cos_idf(*sides)[2])

        return [(f1(*pair), not clipped.isdisjoint(pair)) for pair in pairs]

    def _vectors(self, rows: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        states = _outputs(self._model, rows, self._tokenizer.pad_token_id or 0)
        return [state[: len(row)].numpy() for row, state in zip(rows, states, strict=True)]

    def _encode(self, text: str, limit: int) -> list[int]:
        text = text.strip()
        text = text and self._prefix + text
        return list(self._tokenizer.encode(text, truncation=True, max_length=limit))


class Bleurt:
    """BLEURT in torch, from a conversion of its TensorFlow checkpoint.

    It is a BERT regression model, so a score may be negative or above 1.
    """

    def __init__(self, folder: Path, dtype: str = "float32") -> None:
        self._model, self._tokenizer = _load(
            transformers.AutoModelForSequenceClassification, folder, dtype
        )
        if self._model.config.num_labels != 1:
            raise ClinicalError(f"{folder} is a classifier, where BLEURT has a single output")
        self._room = min(MAX_TOKENS, self._model.config.max_position_embeddings) - 3

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        """For each (prediction, reference): the score, and whether the pair was too long to fit."""
        # It reads both texts together, so only a whole pair can be kept.
        scores = encodings(self, pairs, self._scores)
        return [scores[pair] for pair in pairs]

    def _scores(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, bool]]:
        rows, segments, clipped = zip(*(self._encode(*pair) for pair in pairs), strict=True)
        logits = _outputs(self._model, rows, self._tokenizer.pad_token_id, token_type_ids=segments)
        return [(float(row[0]), flag) for row, flag in zip(logits, clipped, strict=True)]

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


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the loading bars, and the list of layers that we drop on purpose."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _load(loader: Any, folder: Path, dtype: str, **overrides: Any) -> tuple[Any, Any]:
    """A model and its tokenizer from a local folder."""
    with quiet_transformers():
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model, report = loader.from_pretrained(
            folder, dtype=getattr(torch, dtype), output_loading_info=True, **overrides
        )
    # transformers fills in what is missing at random, which would give plausible, wrong scores.
    pooled = loader is not transformers.AutoModel
    if missing := sorted(key for key in report["missing_keys"] if pooled or "pooler" not in key):
        raise ClinicalError(f"{folder} has no weights for {missing[0]}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ClinicalError(f"{folder} has no tokenizer files")
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    return model.to(device).eval(), tokenizer


def _outputs(
    model: Any, rows: Sequence[Sequence[int]], pad: int, **inputs: Sequence[Sequence[int]]
) -> list[torch.Tensor]:
    """The model's first output for each row of ids. Further `inputs` are padded with 0."""
    inputs["attention_mask"] = [[1] * len(row) for row in rows]
    outputs: dict[int, torch.Tensor] = {}
    for batch in _batches([len(row) for row in rows], model.device):
        ids = _padded([rows[i] for i in batch], pad, model.device)
        others = {k: _padded([x[i] for i in batch], 0, model.device) for k, x in inputs.items()}
        outputs.update(zip(batch, model(ids, **others)[0].float().cpu(), strict=True))
    return [outputs[i] for i in range(len(rows))]


def _batches(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    budget = _TOKENS_PER_BATCH.get(device.type, _TOKENS_PER_GPU_BATCH)
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        length = lengths[index]
        if batch and (
            length * (len(batch) + 1) > budget or length > _SPREAD * lengths[batch[0]] + 4
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _padded(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], device=device)
