"""Loading an encoder, and feeding it texts of like length together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from inspect_clinical._errors import ClinicalError

# On a processor, larger batches leave its cache and pad more; a GPU wants them full.
_TOKENS_PER_BATCH = {"cpu": 1024}
_TOKENS_PER_GPU_BATCH = 16_384

# Padding is wasted work, so a batch ends where lengths have grown by this factor.
_SPREAD = 1.15


def best_device() -> torch.device:
    """A GPU if there is one."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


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


def load(loader: Any, folder: Path, dtype: str, **overrides: Any) -> tuple[Any, Any]:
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
    return model.to(best_device()).eval(), tokenizer


def batches(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Indices in batches of similar length."""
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


def padded(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> torch.Tensor:
    """Rows of ids, padded on the right."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], device=device)
