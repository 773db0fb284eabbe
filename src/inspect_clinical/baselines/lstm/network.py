"""An encoder that turns hours into states, and a head for each task that reads them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Generator, Tensor, nn

from inspect_clinical._errors import ClinicalError
from inspect_clinical.baselines.lstm.heads import Head
from inspect_clinical.baselines.lstm.layers import ChannelLayer, Layer
from inspect_clinical.baselines.lstm.passes import Batch, Targets
from inspect_clinical.baselines.lstm.settings import Design, LstmSettings
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.discretize import Columns, columns
from inspect_clinical.icu.terms import Task


class Encoder(nn.Module):
    """Each variable's own layers, if the model is channel-wise, and then the joint ones."""

    def __init__(
        self, layout: Columns, shape: Design, settings: LstmSettings, random: Generator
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
        self, cohort: Cohort, tasks: Sequence[Task], shape: Design, settings: LstmSettings
    ) -> None:
        super().__init__()
        self.device = _device(settings.device)
        random = Generator().manual_seed(seed_of(settings.seed))
        self.encoder = Encoder(columns(cohort.variables), shape, settings, random)
        self.heads = {
            task: Head(task, self.encoder.width, len(cohort.phenotypes), settings, random)
            for task in tasks
        }
        for task, head in self.heads.items():
            self.add_module(task, head)
        self.to(self.device)

    def forward(self, batch: Batch, noise: Generator | None = None) -> dict[Task, Tensor]:
        """Each head's output at each of its targets."""
        states = self.encoder(self.tensor(batch.x), self.tensor(batch.lengths), noise)
        return {
            task: self.heads[task](states.flatten(0, 1).index_select(0, self.tensor(at.places)))
            for task, at in batch.targets.items()
        }

    def losses(self, batch: Batch, noise: Generator | None = None) -> dict[Task, Tensor]:
        """Each task's loss, summed over its samples in the batch."""
        return {
            task: self._loss(task, outputs, batch.targets[task])
            for task, outputs in self(batch, noise).items()
        }

    def weights_for(self, task: Task) -> dict[str, Tensor]:
        """A copy of what one task needs, each name beginning with the task's."""
        return {
            f"{task}/{name}": value.to("cpu", copy=True)
            for name, value in self.state_dict().items()
            if name.startswith(("encoder.", f"{task}."))
        }

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the network's device."""
        return torch.from_numpy(array).to(self.device)

    def _loss(self, task: Task, outputs: Tensor, targets: Targets) -> Tensor:
        each = self.heads[task].loss(outputs, self.tensor(targets.labels))
        return each @ self.tensor(targets.shares)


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
