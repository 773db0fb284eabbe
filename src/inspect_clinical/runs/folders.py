"""Where a run's logs go, and making them ready to be resumed."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.log import (
    EvalLog,
    RecoveryNotAvailable,
    read_eval_log,
    read_eval_log_sample_summaries,
    recover_eval_log,
    write_eval_log,
)

from inspect_clinical._files import atomic_file, digest, file_sha256, write_errors
from inspect_clinical._progress import notice
from inspect_clinical.runs.choice import Job
from inspect_clinical.runs.models import Entrant

# They change how calls are made, not what is asked.
_TRANSPORT = {"batch", "max_connections", "max_retries", "timeout"}
_PILOT = "-first"


@dataclass(frozen=True)
class Extent:
    """Where a command logs, and how much of each task it runs."""

    log_dir: Path
    limit: int | None = None
    epochs: int = 1

    def limit_for(self, task: Task) -> int | None:
        """The limit, if it leaves any sample out."""
        return self.limit if self.limit and self.limit < len(task.dataset) else None

    def epochs_for(self, entrant: Entrant) -> int:
        """A baseline would only repeat itself."""
        return 1 if entrant.is_baseline else self.epochs

    def calls(self, task: Task, entrant: Entrant) -> int:
        """How many samples a whole run has."""
        return (self.limit_for(task) or len(task.dataset)) * self.epochs_for(entrant)

    def folder(self, job: Job, task: Task, entrant: Entrant) -> Path:
        """Runs share a folder only if one's replies could stand for the other's, model aside."""
        facts = {
            # The data, the template and the versions are in the signature.
            "signature": (task.metadata or {})["signature"],
            "arguments": job.arguments,
            "config": entrant.config.model_dump(exclude_none=True, exclude=_TRANSPORT),
            "model": _model_facts(entrant),
            "epochs": self.epochs_for(entrant),
        }
        limit = self.limit_for(task)
        suffix = f"{_PILOT}{limit}" if limit else ""
        return self.log_dir / f"{job.entry.name}-{digest(facts)[:8]}{suffix}"


def latest(folder: Path) -> dict[str, tuple[Path, EvalLog]]:
    """Each model's newest readable log, without its samples."""
    return {log.eval.model: (path, log) for path, log in _headers(folder).items() if log}


def kept(path: Path) -> int:
    """How many of a log's samples need no further call."""
    return sum(sample.error is None for sample in read_eval_log_sample_summaries(path))


def is_complete(log: EvalLog, calls: int) -> bool:
    """Whether nothing is left to do. Errored samples do not count as completed."""
    completed = log.results.completed_samples if log.results else 0
    return log.status == "success" and completed == calls and not log.invalidated


def pilot_of(folder: Path, model: str) -> tuple[Path, EvalLog] | None:
    """The longest run that differs only in having had a smaller `--limit`."""
    stem, _, limit = folder.name.partition(_PILOT)
    found = []
    for other in folder.parent.glob(f"{stem}{_PILOT}*"):
        size = other.name.partition(_PILOT)[2]
        smaller = size.isdecimal() and (not limit or int(size) < int(limit))
        if smaller and (entry := latest(other).get(model)):
            found.append(entry)
    return max(found, key=lambda entry: kept(entry[0]), default=None)


def tidy(folder: Path) -> None:
    """Mend what a kill left. The caller holds the folder's lock, so no run is writing here."""
    with write_errors(folder):
        for scratch in folder.glob(".*.part.eval"):
            scratch.unlink()
        for path, log in _headers(folder).items():
            if log is None:
                notice(f"{path} cannot be read. It is set aside as *.corrupt, and run again.")
                path.replace(path.with_suffix(".corrupt"))
        for path, log in latest(folder).values():
            if log.status == "started":
                # `eval_set` would do this too, but keep the dead log and Inspect's buffer, which
                # holds prompts. Without the buffer, the samples that reached the log are kept.
                with suppress(RecoveryNotAvailable):
                    recover_eval_log(str(path), overwrite=True, untrusted_metrics="warn")


def reopen(folder: Path, model: str) -> None:
    """Leave the model's earlier samples in a log that `eval_set` will carry on from."""
    found = latest(folder).get(model) or pilot_of(folder, model)
    if not found or (found[0].parent == folder and found[1].status != "success"):
        return
    path, log = found
    # `eval_set` never returns to a success, even one that has errored samples.
    log.status = "error"
    with atomic_file(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)
        write_eval_log(log, scratch, header_only=True)


def _headers(folder: Path) -> dict[Path, EvalLog | None]:
    """Oldest first, as `eval_set` orders them."""
    headers: dict[Path, EvalLog | None] = {}
    for path in sorted(folder.glob("[!.]*.eval"), key=lambda path: path.stat().st_mtime_ns):
        try:
            headers[path] = read_eval_log(path, header_only=True)
        except Exception:  # Zip, JSON and validation errors alike.
            headers[path] = None
    return headers


def _model_facts(entrant: Entrant) -> Mapping[str, Any]:
    """Its arguments, and the state of the predictions or weights that they or its name point to."""
    arguments = {name: value for name, value in entrant.arguments.items() if name != "api_key"}
    places = [value for value in arguments.values() if isinstance(value, str) and value]
    if entrant.label != entrant.name:
        places.append(entrant.name.partition("/")[2])
    return {"arguments": arguments, "files": [_state(Path(x).expanduser()) for x in places]}


def _state(path: Path) -> object:
    with suppress(OSError):
        if path.is_file():
            return file_sha256(path)
        files = (file for file in sorted(path.iterdir()) if file.is_file())
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return None
