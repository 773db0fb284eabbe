"""The layers, against PyTorch's own LSTM on one stay and one channel at a time."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from inspect_clinical.baselines.lstm.network import ChannelLayer, Layer

few = settings(max_examples=15)
stays = st.lists(st.integers(1, 7), min_size=1, max_size=4)
NAMES = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def seeded():
    return torch.Generator().manual_seed(0)


def stock(directions):
    """PyTorch's LSTM with these weights, one list for each direction."""
    entering, recurrent = directions[0][:2]
    lstm = nn.LSTM(entering.shape[1], recurrent.shape[1], bidirectional=len(directions) == 2)
    lstm.load_state_dict(
        {
            name + ending: value
            for ending, values in zip(("", "_reverse"), directions, strict=False)
            for name, value in zip(NAMES, values, strict=True)
        }
    )
    return lstm


@few
@given(lengths=stays, directions=st.sampled_from([1, 2]))
def test_a_layer_reads_each_stay_as_if_alone_whatever_the_padding_holds(lengths, directions):
    layer = Layer(3, 4, directions, seeded())
    lstm = stock([[getattr(one, name) for name in NAMES] for one in layer.directions])
    x = torch.randn(max(lengths) + 2, len(lengths), 3, generator=seeded())
    found = layer(x, torch.tensor(lengths))
    for stay, length in enumerate(lengths):
        assert_close(found[:length, stay], lstm(x[:length, stay])[0])


@few
@given(lengths=stays, directions=st.sampled_from([1, 2]))
def test_channels_run_together_as_they_would_apart(lengths, directions):
    inputs = [2, 5, 3]
    layer = ChannelLayer(inputs, 4, directions, seeded())
    x = torch.randn(max(lengths) + 2, len(lengths), 3, 5, generator=seeded())
    found = layer(x.flatten(2), torch.tensor(lengths)).unflatten(2, (3, 4))
    for channel, width in enumerate(inputs):
        bias = layer.bias[..., 0]
        lstm = stock(
            [
                [layer.entering[i, :, :width], layer.recurrent[i], bias[i], 0 * bias[i]]
                for i in range(channel * directions, (channel + 1) * directions)
            ]
        )
        for stay, length in enumerate(lengths):
            assert_close(found[:length, stay, channel], lstm(x[:length, stay, channel, :width])[0])


@pytest.mark.parametrize("directions", [1, 2])
def test_more_channels_take_no_more_operations(directions):
    def operations(channels):
        layer = ChannelLayer([2] * channels, 4, directions, seeded())
        seen, waiting = set(), [layer(torch.ones(5, 1, 2 * channels), torch.tensor([5])).grad_fn]
        while waiting:
            if (node := waiting.pop()) and node not in seen:
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        return len(seen)

    assert operations(40) == operations(2) > 5
