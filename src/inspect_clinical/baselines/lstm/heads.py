"""For each task: its output layer, its loss, and how an output becomes a prediction."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from inspect_clinical.baselines.icu.linear import BIN_HOURS
from inspect_clinical.baselines.lstm.layers import glorot
from inspect_clinical.baselines.lstm.settings import LstmSettings
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics.length_of_stay import stay_bins


class Head(nn.Module):
    """Log odds of flags, scores of the ten bins, or the logarithm of one more than the hours."""

    def __init__(
        self, task: Task, width: int, phenotypes: int, settings: LstmSettings, random: Generator
    ) -> None:
        super().__init__()
        self.kind = settings.stay_output if task == "length_of_stay" else "flags"
        outputs = len(BIN_HOURS) if self.kind == "bins" else 1
        outputs = phenotypes if task == "phenotyping" else outputs
        self.weight = nn.Parameter(glorot(outputs, width, random))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.weight, self.bias)

    def encoded(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Samples' labels as `loss` takes them."""
        if self.kind == "bins":
            return stay_bins(labels)
        values = np.log1p(labels) if self.kind == "hours" else labels
        return values.astype(np.float32).reshape(len(labels), len(self.bias))

    def start_from(self, encoded: NDArray[Any]) -> None:
        """Begin at the best fixed answer. A small cohort gives too few steps to reach it."""
        if self.kind == "bins":
            bias = np.log(np.bincount(encoded, minlength=len(self.bias)) + 0.5)
        elif self.kind == "hours":
            bias = encoded.mean(axis=0, dtype=np.float64)
        else:
            positives = encoded.sum(axis=0, dtype=np.float64)
            bias = np.log((positives + 0.5) / (len(encoded) - positives + 0.5))
        self.bias.detach().copy_(torch.from_numpy(bias.astype(np.float32)))

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """For each output, the cross-entropy or the squared error of the logarithm."""
        if self.kind == "bins":
            return nn.functional.cross_entropy(outputs, encoded, reduction="none")
        if self.kind == "hours":
            return (outputs - encoded).square()[:, 0]
        each = nn.functional.binary_cross_entropy_with_logits(outputs, encoded, reduction="none")
        return each.mean(dim=1)

    def decoded(self, outputs: Tensor) -> Tensor:
        """For each output, a row of probabilities, or of one number of hours."""
        if self.kind == "bins":
            hours = outputs.new_tensor(BIN_HOURS)[outputs.argmax(dim=1, keepdim=True)]
            # The likeliest of ten NaNs must not pass for an answer.
            return hours + 0 * outputs.sum(dim=1, keepdim=True)
        return outputs.expm1().relu() if self.kind == "hours" else outputs.sigmoid()
