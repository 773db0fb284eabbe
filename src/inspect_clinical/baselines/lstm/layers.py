"""Recurrent layers on padded batches of shape (hours, stays, features).

Padding follows a stay's last hour. A backward direction reads each stay reversed within its own
length, so in both directions the padding comes last and reaches no real hour.
"""

import torch
from torch import Generator, Tensor, nn


def reversed_within(x: Tensor, lengths: Tensor) -> Tensor:
    """Each stay's hours in the opposite order, with the padding left where it is."""
    hours = torch.arange(len(x), device=x.device)[:, None]
    source = torch.where(hours < lengths, lengths - 1 - hours, hours)
    places = source * len(lengths) + torch.arange(len(lengths), device=x.device)
    return x.flatten(0, 1).index_select(0, places.flatten()).view(x.shape)


def glorot(rows: int, columns: int, random: Generator) -> Tensor:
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
                "weight_ih_l0": glorot(4 * units, inputs, random),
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
        back = self.directions[1](reversed_within(x, lengths))[0]
        return torch.cat([ahead, reversed_within(back, lengths)], dim=2)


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
            matrix[:, :own] = glorot(4 * units, own, random)
        self.entering = nn.Parameter(entering)
        self.recurrent = nn.Parameter(torch.stack([_orthogonal(units, random) for _ in entering]))
        self.bias = nn.Parameter(_bias(units).repeat(len(entering), 1)[..., None])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        hours, stays = x.shape[:2]
        x = x.view(hours, stays, self.channels, -1)
        if self.directions == 2:
            x = torch.stack([x, reversed_within(x, lengths)], dim=3).flatten(2, 3)
        # Stays go last: a channel has too few units to fill a vector register.
        states = self._run(x.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)
        if self.directions == 2:
            ahead, back = states.unflatten(2, (self.channels, 2)).unbind(3)
            states = torch.stack([ahead, reversed_within(back, lengths)], dim=3)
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
