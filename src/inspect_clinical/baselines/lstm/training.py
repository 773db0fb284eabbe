"""Training, with Adam, early stopping and checkpoints to resume from; and predicting."""

import hashlib
import json
import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors import torch as safetensors

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import atomic_file
from inspect_clinical._progress import notice, progress
from inspect_clinical.baselines.icu.trainer import TrainedModel, TrainingSetup, Weights
from inspect_clinical.baselines.lstm import LstmSettings, architecture, check_settings
from inspect_clinical.baselines.lstm.batches import Passes, Records, Scale, records, scale_of
from inspect_clinical.baselines.lstm.network import Network, seed_of, under
from inspect_clinical.icu.cohort import Cohort, Floats, Indices
from inspect_clinical.icu.terms import TASKS, Task

_CHECKPOINT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
_SECONDS_BETWEEN_CHECKPOINTS = 60.0
# The paper's longest epoch draws over four prefixes for each stay. A small cohort needs no more.
_PREFIXES_A_STAY = 5


@dataclass
class History:
    """How far a fit has come.

    Attributes:
        batch: The batches done of the epoch under way.
        total: Their summed loss.
        training: The loss of each finished epoch.
        validation: The same for each task that has validation samples.
    """

    batch: int = 0
    total: float = 0.0
    training: list[float] = field(default_factory=list)
    validation: dict[Task, list[float]] = field(default_factory=dict)

    def best_epoch(self, task: Task) -> int:
        """The one with the lowest validation loss, or else the latest. The first is 1."""
        losses = self.validation.get(task)
        return losses.index(min(losses)) + 1 if losses else len(self.training)

    def latest(self) -> str:
        """The last point of each curve, in words."""
        points = ", ".join(
            f"{task} {losses[-1]:.4f} (best: epoch {self.best_epoch(task)})"
            for task, losses in self.validation.items()
        )
        training = f"training loss {self.training[-1]:.4f}"
        return f"{training}, validation loss for {points}" if points else training


@dataclass
class Checkpoint:
    """Everything that the rest of a fit depends on. Random draws follow from `history`.

    Its file is tensors and JSON in safetensors, so loading runs no code.

    Attributes:
        best: Each task's weights at its best epoch.
    """

    network: Network
    optimizer: torch.optim.Optimizer
    history: History = field(default_factory=History)
    best: dict[str, torch.Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Replace the checkpoint, whole or not at all."""
        moments = self.optimizer.state_dict()["state"]
        groups = {
            "network": self.network.state_dict(),
            "best": self.best,
            **{f"adam{index}": values for index, values in moments.items()},
        }
        # Copies, because a GPU keeps an LSTM's weights in one block, which safetensors refuses.
        tensors = {
            f"{group}/{name}": value.to("cpu", copy=True)
            for group, values in groups.items()
            for name, value in values.items()
        }
        history = json.dumps(vars(self.history))
        content = safetensors.save(tensors, {"course": history, "check": _check(tensors, history)})
        with atomic_file(path) as scratch:
            scratch.write_bytes(content)

    def restore(self, path: Path) -> bool:
        """Go on from a checkpoint, if there is a sound one."""
        if not path.exists():
            return False
        try:
            with safe_open(path, "pt") as file:
                header = file.metadata()
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if header["check"] != _check(tensors, header["course"]):
                raise ValueError
        except (OSError, ValueError, KeyError, TypeError, SafetensorError):
            notice(f"The checkpoint {path} is damaged or of another version. Starting again.")
            return False
        self.history = TypeAdapter(History).validate_json(header["course"])
        self.best = under("best", tensors)
        self.network.load_state_dict(under("network", tensors))
        adam = self.optimizer.state_dict()
        adam["state"] = {i: under(f"adam{i}", tensors) for i in adam["param_groups"][0]["params"]}
        self.optimizer.load_state_dict(adam)
        return True


def _check(tensors: dict[str, torch.Tensor], history: str) -> str:
    total = hashlib.sha256(history.encode())
    for name in sorted(tensors):
        total.update(name.encode())
        total.update(tensors[name].numpy().tobytes())
    return f"version {_CHECKPOINT_VERSION}, sha256 {total.hexdigest()}"


@dataclass(frozen=True)
class LabelledPasses:
    """The labelled passes of one split, and the hours that they read."""

    passes: Passes
    hours: Records

    def most(self, batches: int, size: int) -> int:
        """How many passes to use at a time: all, unless each prefix of a stay is its own pass."""
        passes, stays = len(self.passes.lengths), len(self.passes.stays)
        return passes if passes == stays else min(passes, batches * size, _PREFIXES_A_STAY * stays)


def fit(setup: TrainingSetup[LstmSettings]) -> Weights:
    """Each task's weights at its best epoch, with the standardisation and the curves."""
    settings = setup.settings
    check_settings(setup.name, setup.tasks, settings)
    shape = architecture(setup.name, setup.tasks, settings)
    tasks = _tasks_with(setup, "train", setup.tasks)
    network = Network(setup.cohort, tasks, shape, settings)
    learning = _labelled(setup, "train", tasks, network, shape.causal)
    for task, head in network.heads.items():
        head.start_from(learning.labels[task])
    validated = _tasks_with(setup, "validation", tasks)
    if blind := [task for task in tasks if task not in validated]:
        notice(f"With no validation samples for {listed(blind, 'and')}, the last epoch is kept.")

    state = Checkpoint(
        network, torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    )
    if state.restore(setup.scratch / CHECKPOINT):
        notice(f"Resuming in epoch {len(state.history.training) + 1}, from {setup.scratch}.")
    notice(f"Training on {network.device}, for at most {settings.epochs} epochs.")
    scale = scale_of(setup.cohort, learning.stays)
    with ExitStack() as stack:

        def opened(passes: Passes) -> LabelledPasses:
            hours = records(setup.cohort, passes.stays, scale, setup.scratch)
            return LabelledPasses(passes, stack.enter_context(hours))

        training, held = opened(learning), None
        if validated:
            held = opened(_labelled(setup, "validation", validated, network, shape.causal))
        while not _finished(state.history, settings):
            _epoch(setup, state, training, held)

    history = state.history
    epochs = {task: history.best_epoch(task) for task in tasks}
    notice(f"Kept {listed((f'epoch {n} for {task}' for task, n in epochs.items()), 'and')}.")
    arrays = {name: value.numpy() for name, value in state.best.items()}
    curves = {task: np.round(losses, 5).tolist() for task, losses in history.validation.items()}
    chosen = {
        "epoch": epochs,
        "validation_loss": curves,
        "training_loss": np.round(history.training, 5).tolist(),
    }
    return Weights(arrays | vars(scale), chosen)


def _tasks_with(
    setup: TrainingSetup[LstmSettings],
    split: Literal["train", "validation"],
    tasks: tuple[Task, ...],
) -> tuple[Task, ...]:
    return tuple(task for task in tasks if setup.cohort.manifest.counts[task][split].samples)


def _labelled(
    setup: TrainingSetup[LstmSettings],
    split: Literal["train", "validation"],
    tasks: tuple[Task, ...],
    network: Network,
    causal: bool,
) -> Passes:
    samples = {task: setup.samples(task, split).select("stay", "hours", "label") for task in tasks}
    passes = Passes(samples, causal)
    for task, table in samples.items():
        passes.labels[task] = network.heads[task].encoded(table["label"].to_numpy())
    return passes


def _finished(history: History, settings: LstmSettings) -> bool:
    done = len(history.training)
    improved = max(map(history.best_epoch, history.validation), default=done)
    return done >= settings.epochs or done - improved >= settings.patience


def _epoch(
    setup: TrainingSetup[LstmSettings],
    state: Checkpoint,
    training: LabelledPasses,
    held: LabelledPasses | None,
) -> None:
    """Do what is left of an epoch, then validate, report and save."""
    history, settings = state.history, setup.settings
    epoch = len(history.training) + 1
    started = saved = time.monotonic()
    most = training.most(settings.epoch_batches, settings.batch_size)
    random = np.random.default_rng([settings.seed, epoch])
    batches = training.passes.shuffled(settings.batch_size, most, random)
    with progress(f"Epoch {epoch}", len(batches) - history.batch) as advance:
        for batch in batches[history.batch :]:
            seed = seed_of(settings.seed, epoch, history.batch)
            history.total += _finite(setup, _step(state, training, batch, settings, seed))
            history.batch += 1
            advance(1)
            if time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                state.save(setup.scratch / CHECKPOINT)
                saved = time.monotonic()

    losses = _validation(state.network, held, settings) if held else {}
    history.training.append(history.total / len(batches))
    history.batch, history.total = 0, 0.0
    for task, loss in losses.items():
        history.validation.setdefault(task, []).append(_finite(setup, loss))
    for task in state.network.heads:
        if history.best_epoch(task) == epoch:
            state.best |= state.network.weights_for(task)
    state.save(setup.scratch / CHECKPOINT)
    notice(f"Epoch {epoch}, {time.monotonic() - started:.1f} s: {history.latest()}")


def _step(
    state: Checkpoint, split: LabelledPasses, passes: Indices, settings: LstmSettings, seed: int
) -> float:
    """One update. Returns the batch's loss."""
    network, everything = state.network, len(split.passes.lengths)
    # Sums are divided by an average batch's samples and not by this one's. Otherwise an hour of a
    # short stay would outweigh an hour of a long one, since a batch holds stays of like length.
    batches = max(everything / settings.batch_size, 1)
    factors = {
        task: settings.weights[TASKS.index(task)] * batches / count
        for task, count in split.passes.counts.items()
    }
    noise = torch.Generator(network.device).manual_seed(seed)
    state.optimizer.zero_grad()
    total = 0.0
    for batch in split.passes.batches(split.hours, passes, settings.alpha):
        parts = [factors[task] * part for task, part in network.losses(batch, noise).items()]
        loss = torch.stack(parts).sum()
        loss.backward()
        total += loss.item()
    state.optimizer.step()
    return total


@torch.no_grad()
def _validation(
    network: Network, held: LabelledPasses, settings: LstmSettings
) -> dict[Task, float]:
    """Each task's mean loss at its times of prediction, on the same samples every epoch."""
    most = held.most(math.ceil(settings.epoch_batches / 2), settings.batch_size)
    passes = np.random.default_rng(0).permutation(len(held.passes.lengths))[:most]
    sums = {task: np.zeros(2) for task in held.passes.counts}
    with progress("Validating", most) as advance:
        for batch in held.passes.batches(held.hours, passes):
            for task, loss in network.losses(batch).items():
                sums[task] += loss.item(), len(batch.targets[task].rows)
            advance(len(batch.lengths))
    return {task: float(total / count) for task, (total, count) in sums.items()}


def _finite(setup: TrainingSetup[LstmSettings], loss: float) -> float:
    if not math.isfinite(loss):
        raise ClinicalError(
            f"The loss of baseline/{setup.name} is no longer a number. Look for absurd readings in "
            "the cohort, or lower -M learning_rate."
        )
    return loss


def predictions(
    model: TrainedModel[LstmSettings], task: Task, cohort: Cohort, rows: pl.DataFrame
) -> Floats:
    """For each of `rows`, a probability, the hours left, or a probability for each phenotype."""
    arrays = model.arrays
    weights = under(task, {key: torch.tensor(array) for key, array in arrays.items()})
    if not weights:
        raise ClinicalError(
            f"This baseline/{model.name} had no training samples for {task}. Fit it on a cohort "
            "that has some."
        )
    shape = architecture(model.name, model.tasks, model.settings)
    network = Network(cohort, [task], shape, model.settings)
    network.load_state_dict(weights)
    passes = Passes({task: rows}, shape.causal)
    scale = Scale(arrays["mean"], arrays["deviation"])
    result = np.empty((len(rows), len(cohort.phenotypes) if task == "phenotyping" else 1))
    with (
        records(cohort, passes.stays, scale, _settings.cache_folder()) as hours,
        progress(f"Predicting with baseline/{model.name}", passes.lengths.sum()) as advance,
        torch.no_grad(),
    ):
        for batch in passes.batches(hours, np.arange(len(passes.lengths))):
            outputs = network(batch)[task].cpu().double()
            result[batch.targets[task].rows] = network.heads[task].decoded(outputs).numpy()
            advance(batch.lengths.sum())
    return result if task == "phenotyping" else result[:, 0]
