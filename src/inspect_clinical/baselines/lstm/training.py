"""The training loop: Adam, early stopping on validation, and checkpoints to resume from."""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import notice, progress
from inspect_clinical.baselines.icu.trainer import Job, Weights
from inspect_clinical.baselines.lstm.checkpoint import Course, State
from inspect_clinical.baselines.lstm.network import Network, seed_of
from inspect_clinical.baselines.lstm.passes import Passes
from inspect_clinical.baselines.lstm.records import Records, records, scale_of
from inspect_clinical.baselines.lstm.settings import LstmSettings, check_settings, design
from inspect_clinical.icu.terms import TASKS, Task
from inspect_clinical.icu.window import Indices

CHECKPOINT = "checkpoint.safetensors"
_SECONDS_BETWEEN_CHECKPOINTS = 60.0
# The paper's longest epoch draws over four prefixes for each stay. A small cohort needs no more.
_PREFIXES_A_STAY = 5


@dataclass(frozen=True)
class Split:
    """The labelled passes of one split, and the hours that they read."""

    passes: Passes
    hours: Records

    def most(self, batches: int, size: int) -> int:
        """How many passes to use at a time: all, unless each prefix of a stay is its own pass."""
        passes, stays = len(self.passes.lengths), len(self.passes.stays)
        return passes if passes == stays else min(passes, batches * size, _PREFIXES_A_STAY * stays)


def fit(job: Job[LstmSettings]) -> Weights:
    """Each task's weights at its best epoch, with the standardisation and the curves."""
    settings = job.settings
    check_settings(job.name, job.tasks, settings)
    shape = design(job.name, job.tasks, settings)
    tasks = _tasks_with(job, "train", job.tasks)
    network = Network(job.cohort, tasks, shape, settings)
    learning = _labelled(job, "train", tasks, network, shape.causal)
    for task, head in network.heads.items():
        head.start_from(learning.labels[task])
    validated = _tasks_with(job, "validation", tasks)
    if blind := [task for task in tasks if task not in validated]:
        notice(f"With no validation samples for {listed(blind, 'and')}, the last epoch is kept.")

    state = State(
        network, torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    )
    if state.restore(job.scratch / CHECKPOINT):
        notice(f"Resuming in epoch {len(state.course.training) + 1}, from {job.scratch}.")
    notice(f"Training on {network.device}, for at most {settings.epochs} epochs.")
    scale = scale_of(job.cohort, learning.stays)
    with ExitStack() as stack:

        def opened(passes: Passes) -> Split:
            hours = records(job.cohort, passes.stays, scale, job.scratch)
            return Split(passes, stack.enter_context(hours))

        training, held = opened(learning), None
        if validated:
            held = opened(_labelled(job, "validation", validated, network, shape.causal))
        while not _finished(state.course, settings):
            _epoch(job, state, training, held)

    course = state.course
    epochs = {task: course.best_epoch(task) for task in tasks}
    notice(f"Kept {listed((f'epoch {n} for {task}' for task, n in epochs.items()), 'and')}.")
    arrays = {name: value.numpy() for name, value in state.best.items()}
    curves = {task: np.round(losses, 5).tolist() for task, losses in course.validation.items()}
    chosen = {
        "epoch": epochs,
        "validation_loss": curves,
        "training_loss": np.round(course.training, 5).tolist(),
    }
    return Weights(arrays | vars(scale), chosen)


def _tasks_with(
    job: Job[LstmSettings], split: Literal["train", "validation"], tasks: tuple[Task, ...]
) -> tuple[Task, ...]:
    return tuple(task for task in tasks if job.cohort.manifest.counts[task][split].samples)


def _labelled(
    job: Job[LstmSettings],
    split: Literal["train", "validation"],
    tasks: tuple[Task, ...],
    network: Network,
    causal: bool,
) -> Passes:
    samples = {task: job.samples(task, split).select("stay", "hours", "label") for task in tasks}
    passes = Passes(samples, causal)
    for task, table in samples.items():
        passes.labels[task] = network.heads[task].encoded(table["label"].to_numpy())
    return passes


def _finished(course: Course, settings: LstmSettings) -> bool:
    done = len(course.training)
    improved = max(map(course.best_epoch, course.validation), default=done)
    return done >= settings.epochs or done - improved >= settings.patience


def _epoch(job: Job[LstmSettings], state: State, training: Split, held: Split | None) -> None:
    """Do what is left of an epoch, then validate, report and save."""
    course, settings = state.course, job.settings
    epoch = len(course.training) + 1
    started = saved = time.monotonic()
    most = training.most(settings.epoch_batches, settings.batch_size)
    random = np.random.default_rng([settings.seed, epoch])
    batches = training.passes.shuffled(settings.batch_size, most, random)
    with progress(f"Epoch {epoch}", len(batches) - course.batch) as advance:
        for batch in batches[course.batch :]:
            seed = seed_of(settings.seed, epoch, course.batch)
            course.total += _finite(job, _step(state, training, batch, settings, seed))
            course.batch += 1
            advance(1)
            if time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                state.save(job.scratch / CHECKPOINT)
                saved = time.monotonic()

    losses = _validation(state.network, held, settings) if held else {}
    course.training.append(course.total / len(batches))
    course.batch, course.total = 0, 0.0
    for task, loss in losses.items():
        course.validation.setdefault(task, []).append(_finite(job, loss))
    for task in state.network.heads:
        if course.best_epoch(task) == epoch:
            state.best |= state.network.weights_for(task)
    state.save(job.scratch / CHECKPOINT)
    notice(f"Epoch {epoch}, {time.monotonic() - started:.1f} s: {course.latest()}")


def _step(state: State, split: Split, passes: Indices, settings: LstmSettings, seed: int) -> float:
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
def _validation(network: Network, held: Split, settings: LstmSettings) -> dict[Task, float]:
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


def _finite(job: Job[LstmSettings], loss: float) -> float:
    if not math.isfinite(loss):
        raise ClinicalError(
            f"The loss of baseline/{job.name} is no longer a number. Look for absurd readings in "
            "the cohort, or lower -M learning_rate."
        )
    return loss
