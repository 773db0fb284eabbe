"""An encoder that turns hours into states, and a head for each task that reads them.

Layers take padded batches of shape (hours, stays, features).
Padding follows a stay's last hour. A backward direction reads each stay reversed within its own
length, so in both directions the padding comes last and reaches no real hour.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from inspect_clinical._messages import ClinicalError
from inspect_clinical.baselines.icu.linear import BIN_HOURS
from inspect_clinical.baselines.lstm import Architecture, LstmSettings
from inspect_clinical.baselines.lstm.batches import PaddedBatch
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.discretize import Columns, columns
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics.length_of_stay import stay_bins


def _reversed_within(x: Tensor, lengths: Tensor) -> Tensor:
    """Each stay's hours in the opposite order, with the padding left where it is."""
    hours = torch.arange(len(x), device=x.device)[:, None]
    source = torch.where(hours < lengths, lengths - 1 - hours, hours)
    places = source * len(lengths) + torch.arange(len(lengths), device=x.device)
    return x.flatten(0, 1).index_select(0, places.flatten()).view(x.shape)


def _glorot(rows: int, columns: int, random: Generator) -> Tensor:
    """Keras's first values for a matrix of weights."""
    return nn.init.xavier_uniform_(torch.empty(rows, columns), generator=random)


class Layer(nn.Module):
    """An LSTM over all features. With two directions, each has half the units."""

    def __init__(self, inputs: int, units: int, directions: int, random: Generator) -> None:
        super().__init__()
        units //= directions
        self.width = units * directions
        self.directions = nn.ModuleList()
        for _ in range(directions):
            # Made without values, since PyTorch's own would come from the global generator.
            lstm = nn.LSTM(inputs, units, device="meta")
            first = {
                "weight_ih_l0": _glorot(4 * units, inputs, random),
                "weight_hh_l0": _orthogonal(units, random),
                "bias_ih_l0": _bias(units),
                "bias_hh_l0": torch.zeros(4 * units),
            }
            lstm.load_state_dict(first, assign=True)
            self.directions.append(lstm)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        ahead: Tensor = self.directions[0](x)[0]
        if len(self.directions) == 1:
            return ahead
        back = self.directions[1](_reversed_within(x, lengths))[0]
        return torch.cat([ahead, _reversed_within(back, lengths)], dim=2)


class ChannelLayer(nn.Module):
    """A small LSTM for each channel and direction, all advanced by one batched product an hour.

    Its features are (channel, column), flattened. A channel that is narrower than the widest is
    filled with zeros.
    """

    def __init__(self, inputs: list[int], units: int, directions: int, random: Generator) -> None:
        super().__init__()
        self.units = units = units // directions
        self.channels, self.directions = len(inputs), directions
        self.width = self.channels * directions * units
        entering = torch.zeros(self.channels * directions, 4 * units, max(inputs))
        for index, matrix in enumerate(entering):
            own = inputs[index // directions]
            matrix[:, :own] = _glorot(4 * units, own, random)
        self.entering = nn.Parameter(entering)
        self.recurrent = nn.Parameter(torch.stack([_orthogonal(units, random) for _ in entering]))
        self.bias = nn.Parameter(_bias(units).repeat(len(entering), 1)[..., None])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        hours, stays = x.shape[:2]
        x = x.view(hours, stays, self.channels, -1)
        if self.directions == 2:
            x = torch.stack([x, _reversed_within(x, lengths)], dim=3).flatten(2, 3)
        # Stays go last: a channel has too few units to fill a vector register.
        states = self._run(x.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)
        if self.directions == 2:
            ahead, back = states.unflatten(2, (self.channels, 2)).unbind(3)
            states = torch.stack([ahead, _reversed_within(back, lengths)], dim=3)
        return states.reshape(hours, stays, self.width)

    def _run(self, x: Tensor) -> Tensor:
        """From (hours, LSTMs, columns, stays) to (hours, LSTMs, units, stays)."""
        weights = torch.cat([self.entering, self.bias, self.recurrent], dim=2)
        x = nn.functional.pad(x, (0, 0, 0, 1), value=1.0)
        state = cell = x.new_zeros(len(weights), self.units, x.shape[3])
        states = []
        for hour in x.unbind():
            gates = torch.bmm(weights, torch.cat([hour, state], dim=1))
            admit, keep, candidate, emit = gates.chunk(4, dim=1)
            cell = torch.addcmul(keep.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
            state = emit.sigmoid() * cell.tanh()
            states.append(state)
        return torch.stack(states)


def _orthogonal(units: int, random: Generator) -> Tensor:
    return nn.init.orthogonal_(torch.empty(4 * units, units), generator=random)


def _bias(units: int) -> Tensor:
    """Zero, but for the forget gate, which starts open."""
    return torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(units)


class Head(nn.Module):
    """Log odds of flags, scores of the ten bins, or the logarithm of one more than the hours."""

    def __init__(
        self, task: Task, width: int, outputs: int, settings: LstmSettings, random: Generator
    ) -> None:
        super().__init__()
        self.kind = settings.stay_output if task == "length_of_stay" else "flags"
        outputs = len(BIN_HOURS) if self.kind == "bins" else outputs
        self.weight = nn.Parameter(_glorot(outputs, width, random))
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


class Encoder(nn.Module):
    """Each variable's own layers, if the model is channel-wise, and then the joint ones."""

    def __init__(
        self, layout: Columns, shape: Architecture, settings: LstmSettings, random: Generator
    ) -> None:
        super().__init__()
        self.dropout = settings.dropout
        directions, width = 2 if shape.bidirectional else 1, len(layout.names)
        layers: list[Layer | ChannelLayer] = []
        order: Sequence[int] = range(width)
        if shape.channels:
            inputs = [len(channel) for channel in layout.channels]
            # `width` is the column of zeros that `forward` adds.
            order = [
                c for own in layout.channels for c in (*own, *[width] * max(inputs))[: max(inputs)]
            ]
            for _ in range(settings.depth):
                layers.append(ChannelLayer(inputs, settings.dim, directions, random))
                width = layers[-1].width
                inputs = [width // len(inputs)] * len(inputs)
        self.width = int(settings.size * settings.dim)
        for ways in (*[directions] * (settings.depth - 1), 1):
            layers.append(Layer(width, self.width, ways, random))
            width = layers[-1].width
        self.layers = nn.ModuleList(layers)
        self.order: Tensor
        self.register_buffer("order", torch.tensor(order), persistent=False)

    def forward(self, x: Tensor, lengths: Tensor, noise: Generator | None) -> Tensor:
        """Every hour's state. Dropout is drawn from `noise`, and is off without it."""
        x = nn.functional.pad(self._dropped(x, noise), (0, 1)).index_select(2, self.order)
        for layer in self.layers:
            x = self._dropped(layer(x, lengths), noise)
        return x

    def _dropped(self, x: Tensor, noise: Generator | None) -> Tensor:
        # PyTorch's own dropout draws from the global generator, which other threads share.
        if noise is None or not self.dropout:
            return x
        draws = torch.rand(x.shape, generator=noise, device=x.device)
        return x * draws.ge_(self.dropout).div_(1 - self.dropout)


class Network(nn.Module):
    """A whole model, with seeded first weights."""

    def __init__(
        self, cohort: Cohort, tasks: Sequence[Task], shape: Architecture, settings: LstmSettings
    ) -> None:
        super().__init__()
        self.device = _device(settings.device)
        random = Generator().manual_seed(seed_of(settings.seed))
        self.encoder = Encoder(columns(cohort.variables), shape, settings, random)
        self.heads = {
            task: Head(task, self.encoder.width, cohort.outputs(task), settings, random)
            for task in tasks
        }
        for task, head in self.heads.items():
            self.add_module(task, head)
        self.to(self.device)

    def forward(self, batch: PaddedBatch, noise: Generator | None = None) -> dict[Task, Tensor]:
        """Each head's output at each of its targets."""
        states = self.encoder(self.tensor(batch.x), self.tensor(batch.lengths), noise)
        return {
            task: self.heads[task](states.flatten(0, 1).index_select(0, self.tensor(at.places)))
            for task, at in batch.targets.items()
        }

    def losses(self, batch: PaddedBatch, noise: Generator | None = None) -> dict[Task, Tensor]:
        """Each task's loss, summed over its samples in the batch."""
        losses = {}
        for task, outputs in self(batch, noise).items():
            at = batch.targets[task]
            each = self.heads[task].loss(outputs, self.tensor(at.labels))
            losses[task] = each @ self.tensor(at.shares)
        return losses

    def weights_for(self, task: Task) -> dict[str, Tensor]:
        """A copy of what one task needs, each name beginning with the task's."""
        return {
            f"{task}/{name}": value.to("cpu", copy=True)
            for name, value in self.state_dict().items()
            if name.startswith(("encoder.", f"{task}."))
        }

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors named `prefix/NAME`, by `NAME`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): t for key, t in tensors.items() if key.startswith(start)}


def seed_of(*numbers: int) -> int:
    """One seed for PyTorch from several numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _device(name: str) -> torch.device:
    if name == "auto":
        found = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
        return found or torch.device("cpu")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError):
        raise ClinicalError(
            f"PyTorch cannot use -M device={name} here. Use cpu, cuda or cuda:N, or leave it out."
        ) from None
    return torch.device(name)
