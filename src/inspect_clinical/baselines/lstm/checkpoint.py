"""A fit in progress, and its file: tensors and JSON in safetensors, so loading runs no code."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors import torch as safetensors

from inspect_clinical._files import atomic_file
from inspect_clinical._progress import notice
from inspect_clinical.baselines.lstm.network import Network, under
from inspect_clinical.icu.terms import Task

VERSION = 1


@dataclass
class Course:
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
class State:
    """Everything that the rest of a fit depends on. Random draws follow from `course`.

    Attributes:
        best: Each task's weights at its best epoch.
    """

    network: Network
    optimizer: torch.optim.Optimizer
    course: Course = field(default_factory=Course)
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
        course = json.dumps(vars(self.course))
        content = safetensors.save(tensors, {"course": course, "check": _check(tensors, course)})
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
        self.course = TypeAdapter(Course).validate_json(header["course"])
        self.best = under("best", tensors)
        self.network.load_state_dict(under("network", tensors))
        adam = self.optimizer.state_dict()
        adam["state"] = {i: under(f"adam{i}", tensors) for i in adam["param_groups"][0]["params"]}
        self.optimizer.load_state_dict(adam)
        return True


def _check(tensors: dict[str, torch.Tensor], course: str) -> str:
    total = hashlib.sha256(course.encode())
    for name in sorted(tensors):
        total.update(name.encode())
        total.update(tensors[name].numpy().tobytes())
    return f"version {VERSION}, sha256 {total.hexdigest()}"
