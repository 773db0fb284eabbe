"""Training, with Adam, early stopping and checkpoints to resume from; and predicting."""

import hashlib
import json
import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors import torch as safetensors

from inspect_clinical import _settings
from inspect_clinical._files import write_file
from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.baselines.icu.trainer import Arrays, Setup, Weights
from inspect_clinical.baselines.lstm import LstmSettings, architecture, check_settings
from inspect_clinical.baselines.lstm.batches import Passes, Records, records
from inspect_clinical.baselines.lstm.network import Network, seed_of, under
from inspect_clinical.icu.discretize import scale_of
from inspect_clinical.icu.terms import TASKS, Split, Task
from inspect_clinical.metrics import Floats, Indices

_CHECKPOINT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
_SECONDS_BETWEEN_CHECKPOINTS = 60.0

Labelled = tuple[Passes, Records]
"""The labelled passes of one split, and the hours that they read."""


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

    def finished(self, settings: LstmSettings) -> bool:
        """Whether the epochs, or the patience, have run out."""
        done = len(self.training)
        improved = max(map(self.best_epoch, self.validation), default=done)
        return done >= settings.epochs or done - improved >= settings.patience

    def latest(self) -> str:
        """The last point of each curve, in words."""
        points = ", ".join(
            f"{task} {losses[-1]:.4f} (best: epoch {self.best_epoch(task)})"
            for task, losses in self.validation.items()
        )
        training = f"training loss {self.training[-1]:.4f}"
        return f"{training}, validation loss for {points}" if points else training


class Training:
    """A fit under way. Its random draws follow from `history`.

    Its checkpoint is tensors and JSON in safetensors, so loading runs no code.
    """

    def __init__(self, setup: Setup[LstmSettings], network: Network, path: Path) -> None:
        self.name, self.settings = setup.name, setup.settings
        self.network, self.path = network, path
        rate = setup.settings.learning_rate
        self.optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
        self.history = History()
        self.best: dict[str, torch.Tensor] = {}  # Each task's weights at its best epoch.

    def save(self) -> None:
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
        header = {"course": history, "check": _check(tensors, history)}
        write_file(self.path, safetensors.save(tensors, header))

    def restore(self) -> bool:
        """Go on from a checkpoint, if there is a sound one."""
        if not self.path.exists():
            return False
        try:
            with safe_open(self.path, "pt") as file:
                header = file.metadata()
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if header["check"] != _check(tensors, header["course"]):
                raise ValueError
        except (OSError, ValueError, KeyError, TypeError, SafetensorError):
            notice(f"The checkpoint {self.path} is damaged or of another version. Starting again.")
            return False
        self.history = TypeAdapter(History).validate_json(header["course"])
        self.best = under("best", tensors)
        self.network.load_state_dict(under("network", tensors))
        adam = self.optimizer.state_dict()
        adam["state"] = {i: under(f"adam{i}", tensors) for i in adam["param_groups"][0]["params"]}
        self.optimizer.load_state_dict(adam)
        return True

    def epoch(self, training: Labelled, held: Labelled | None) -> None:
        """Do what is left of an epoch, then validate, report and save."""
        history, settings, (passes, hours) = self.history, self.settings, training
        epoch = len(history.training) + 1
        started = saved = time.monotonic()
        most = passes.most(settings.epoch_batches * settings.batch_size)
        random = np.random.default_rng([settings.seed, epoch])
        batches = passes.shuffled(settings.batch_size, most, random)
        with progress(f"Epoch {epoch}", len(batches) - history.batch) as advance:
            for batch in batches[history.batch :]:
                seed = seed_of(settings.seed, epoch, history.batch)
                history.total += self._finite(self._step(passes, hours, batch, seed))
                history.batch += 1
                advance(1)
                if time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                    self.save()
                    saved = time.monotonic()

        losses = self._validation(*held) if held else {}
        history.training.append(history.total / len(batches))
        history.batch, history.total = 0, 0.0
        for task, loss in losses.items():
            history.validation.setdefault(task, []).append(self._finite(loss))
        for task in self.network.heads:
            if history.best_epoch(task) == epoch:
                self.best |= self.network.weights_for(task)
        self.save()
        notice(f"Epoch {epoch}, {time.monotonic() - started:.1f} s: {history.latest()}")

    def _step(self, passes: Passes, hours: Records, chosen: Indices, seed: int) -> float:
        """One update. Returns the batch's loss."""
        network, settings = self.network, self.settings
        # Sums are divided by an average batch's samples and not by this one's. Otherwise an hour of
        # a short stay would outweigh one of a long stay, since a batch holds stays of like length.
        batches = max(len(passes.lengths) / settings.batch_size, 1)
        factors = {
            task: settings.weights[TASKS.index(task)] * batches / count
            for task, count in passes.counts.items()
        }
        noise = torch.Generator(network.device).manual_seed(seed)
        self.optimizer.zero_grad()
        total = 0.0
        for batch in passes.batches(hours, chosen, settings.alpha):
            parts = [factors[task] * part for task, part in network.losses(batch, noise).items()]
            loss = torch.stack(parts).sum()
            loss.backward()
            total += loss.item()
        self.optimizer.step()
        return total

    @torch.no_grad()
    def _validation(self, passes: Passes, hours: Records) -> dict[Task, float]:
        """Each task's mean loss at its times of prediction, on the same samples every epoch."""
        most = passes.most(math.ceil(self.settings.epoch_batches / 2) * self.settings.batch_size)
        chosen = np.random.default_rng(0).permutation(len(passes.lengths))[:most]
        sums = {task: np.zeros(2) for task in passes.counts}
        with progress("Validating", most) as advance:
            for batch in passes.batches(hours, chosen):
                for task, loss in self.network.losses(batch).items():
                    sums[task] += loss.item(), len(batch.targets[task].rows)
                advance(len(batch.lengths))
        return {task: float(total / count) for task, (total, count) in sums.items()}

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise ClinicalError(
                f"The loss of baseline/{self.name} is no longer a number. Look for absurd readings "
                "in the cohort, or lower -M learning_rate."
            )
        return loss


def _check(tensors: dict[str, torch.Tensor], history: str) -> str:
    total = hashlib.sha256(history.encode())
    for name in sorted(tensors):
        total.update(name.encode())
        total.update(tensors[name].numpy().tobytes())
    return f"version {_CHECKPOINT_VERSION}, sha256 {total.hexdigest()}"


def fit(setup: Setup[LstmSettings], scratch: Path) -> Weights:
    """Each task's weights at its best epoch, with the standardisation and the curves."""
    cohort, settings, counts = setup.cohort, setup.settings, setup.cohort.manifest.counts
    check_settings(setup.name, setup.tasks, settings)
    shape = architecture(setup.name, setup.tasks, settings)
    tasks = [task for task in setup.tasks if counts[task]["train"].samples]
    network = Network(cohort, tasks, shape, settings)

    def labelled(split: Split, tasks: list[Task]) -> Passes:
        samples = {task: cohort.labels(task, split) for task in tasks}
        passes = Passes(samples, shape.causal)
        for task, table in samples.items():
            passes.labels[task] = network.heads[task].encoded(table["label"].to_numpy())
        return passes

    learning = labelled("train", tasks)
    for task, head in network.heads.items():
        head.start_from(learning.labels[task])
    validated = [task for task in tasks if counts[task]["validation"].samples]
    if blind := [task for task in tasks if task not in validated]:
        notice(f"With no validation samples for {listed(blind, 'and')}, the last epoch is kept.")

    state = Training(setup, network, scratch / CHECKPOINT)
    if state.restore():
        notice(f"Resuming in epoch {len(state.history.training) + 1}, from {scratch}.")
    notice(f"Training on {network.device}, for at most {settings.epochs} epochs.")
    history, scale = state.history, scale_of(cohort, learning.stays)
    with ExitStack() as stack:

        def opened(passes: Passes) -> Labelled:
            return passes, stack.enter_context(records(cohort, passes.stays, scale, scratch))

        training = opened(learning)
        held = opened(labelled("validation", validated)) if validated else None
        while not history.finished(settings):
            state.epoch(training, held)

    epochs = {task: history.best_epoch(task) for task in tasks}
    notice(f"Kept {listed((f'epoch {n} for {task}' for task, n in epochs.items()), 'and')}.")
    arrays = {name: value.numpy() for name, value in state.best.items()}
    curves = {task: np.round(losses, 5).tolist() for task, losses in history.validation.items()}
    curve = np.round(history.training, 5).tolist()
    return arrays | scale, {"epoch": epochs, "validation_loss": curves, "training_loss": curve}


def predictions(
    setup: Setup[LstmSettings], arrays: Arrays, task: Task, rows: pl.DataFrame
) -> Floats:
    """For each of `rows`, a probability, the hours left, or a probability for each phenotype."""
    weights = under(task, {key: torch.tensor(array) for key, array in arrays.items()})
    if not weights:
        raise ClinicalError(
            f"This baseline/{setup.name} had no training samples for {task}. Fit it on a cohort "
            "that has some."
        )
    shape = architecture(setup.name, setup.tasks, setup.settings)
    network = Network(setup.cohort, [task], shape, setup.settings)
    network.load_state_dict(weights)
    passes = Passes({task: rows}, shape.causal)
    result = np.empty((len(rows), setup.cohort.outputs(task)))
    with (
        records(setup.cohort, passes.stays, arrays, _settings.cache_folder()) as hours,
        progress(f"Predicting with baseline/{setup.name}", passes.lengths.sum()) as advance,
        torch.no_grad(),
    ):
        for batch in passes.batches(hours, np.arange(len(passes.lengths))):
            outputs = network(batch)[task].cpu().double()
            result[batch.targets[task].rows] = network.heads[task].decoded(outputs).numpy()
            advance(batch.lengths.sum())
    return result if task == "phenotyping" else result[:, 0]
