"""The metrics of a text against its reference: which can run here, and batching their work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import anyio
import anyio.to_thread

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.scorers import findings

_GATHER_SECONDS = 0.05

PairScorer = Callable[[Sequence[tuple[str, str]]], Sequence[tuple[float, bool]]]
"""For each (prediction, reference): the score, and whether a text was too long to fit."""


class ModelChoice(NamedTuple):
    """The user's choices for the neural metrics; a model is a local folder."""

    bert_score_model: str | None = None
    bert_score_layer: int | None = None
    bleurt_model: str | None = None
    radgraph_model: str | None = None
    metric_dtype: str = "float32"


@dataclass(frozen=True)
class TextMetric:
    """A lexical metric, which has a `function`, or a neural one, which has the rest.

    Attributes:
        function: Its name in `metrics.lexical`.
        weights: Its name in `data.weights`, for `fetch` and for `-T NAME_model`.
        package: What it needs beside torch and transformers.
        load: From the weights' folder to the model and its settings in words.
        clips: Whether it reads only the start of a long text.
    """

    title: str
    function: str = ""
    weights: str = ""
    package: str = "transformers"
    load: Callable[[Path, ModelChoice], tuple[PairScorer, str]] | None = None
    clips: bool = False

    def of(self, prediction: str, reference: str) -> float:
        """A lexical metric's value."""
        lexical = import_module("inspect_clinical.metrics.lexical")
        return float(getattr(lexical, self.function)(prediction, reference))


def _bleurt(folder: Path, choice: ModelChoice) -> tuple[PairScorer, str]:
    from inspect_clinical.metrics.neural.encoders import Bleurt

    return Bleurt(folder, choice.metric_dtype), choice.metric_dtype


def _bert_score(folder: Path, choice: ModelChoice) -> tuple[PairScorer, str]:
    from inspect_clinical.metrics.neural.encoders import BertScore

    model = BertScore(folder, choice.bert_score_layer, choice.metric_dtype)
    return model, f"layer {model.layer}, {choice.metric_dtype}"


def _radgraph(folder: Path, choice: ModelChoice) -> tuple[PairScorer, str]:
    from inspect_clinical.data.weights import radgraph_root
    from inspect_clinical.metrics.neural.f1_radgraph import F1Radgraph

    with radgraph_root(folder) as root:
        return F1Radgraph(root), "radgraph-xl, partial"


METRICS = {
    "rougeL": TextMetric("ROUGE-L", "rouge_l"),
    "bleu": TextMetric("BLEU", "bleu"),
    "rouge1": TextMetric("ROUGE-1", "rouge_1"),
    "rouge2": TextMetric("ROUGE-2", "rouge_2"),
    "bleurt": TextMetric("BLEURT", weights="bleurt", load=_bleurt, clips=True),
    "bert_score": TextMetric(
        "BERTScore", weights="bert_score", package="bert_score", load=_bert_score, clips=True
    ),
    "F1-Radgraph": TextMetric(
        "F1-RadGraph", weights="radgraph", package="radgraph", load=_radgraph
    ),
}


def plan_metrics(asked: Sequence[str] | None, choice: ModelChoice) -> dict[str, Any]:
    """Try each metric, and give the `metrics` that run, `metric_models` and `metrics_left_out`.

    One that was asked for, or given a model, must work.
    """
    known = {x.lower(): name for name, metric in METRICS.items() for x in (name, metric.weights)}
    known[findings.NAME] = findings.NAME
    names = [name.lower() for name in asked or ()]
    if unknown := [name for name in asked or () if name.lower() not in (*known, "all")]:
        choices = listed([*METRICS, findings.NAME, "all"])
        raise ClinicalError(f"There is no metric {unknown[0]}. Choose {choices}.")
    wanted = set(METRICS) if "all" in names else {known[name] for name in names}
    models, left_out = {}, {}
    for name, metric in METRICS.items():
        required = name in wanted or _chosen_folder(metric, choice) is not None
        if wanted and name not in wanted:
            left_out[name] = "it was not asked for"
        elif metric.weights:
            try:
                models[name] = load_metric(name, choice, download=required)[1]
            except ClinicalError as error:
                if required:
                    raise ClinicalError(f"The metric {name} cannot run: {error}") from None
                left_out[name] = str(error)
    metrics = [name for name in METRICS if name not in left_out]
    return {"metrics": metrics, "metric_models": models, "metrics_left_out": left_out}


def load_metric(name: str, choice: ModelChoice, download: bool = False) -> tuple[PairScorer, str]:
    """A neural metric that has scored a trial pair, and its model's description."""
    from inspect_clinical.data.weights import WEIGHTS, fetch_weights, find_weights, weight_files

    metric = METRICS[name]
    fetch = f"`inspect-clinical fetch {metric.weights}`"
    if not all(map(find_spec, ("torch", "transformers", metric.package))):
        raise ClinicalError(
            f'it needs the neural extra. Run `pip install ".[neural]"` in a clone, then {fetch}.'
        )
    advice = f"Run {fetch}, or give a folder with -T {metric.weights}_model=DIR."
    if chosen := _chosen_folder(metric, choice):
        folder = Path(chosen).expanduser().resolve()
        if folder.name == "radgraph-xl":
            folder = folder.parent
        if not weight_files(folder):
            raise ClinicalError(f"{chosen} is not a folder with a model's weights. {advice}")
    elif found := find_weights(WEIGHTS[metric.weights]):
        folder = found
    elif download:
        try:
            folder = fetch_weights(WEIGHTS[metric.weights])
        except ClinicalError as error:
            raise ClinicalError(f"{error} {advice}") from None
    else:
        raise ClinicalError(f"its weights are not on this machine. {advice}")
    try:
        return _load(metric, folder, choice)
    except Exception as error:  # Three libraries, each with its own ways to fail.
        cause = f"{type(error).__name__}: {error}".removeprefix("ClinicalError: ")
        if isinstance(error, ImportError):
            advice = 'Run `pip install -c constraints.txt ".[neural]"` in a clone.'
        raise ClinicalError(f"it failed to load ({cause.splitlines()[0]}). {advice}") from None


def _chosen_folder(metric: TextMetric, choice: ModelChoice) -> str | None:
    return getattr(choice, f"{metric.weights}_model", None)


@lru_cache(maxsize=sum(bool(metric.weights) for metric in METRICS.values()))
def _load(metric: TextMetric, folder: Path, choice: ModelChoice) -> tuple[PairScorer, str]:
    from inspect_clinical.data.weights import WEIGHTS, describe

    assert metric.load
    model, settings = metric.load(folder, choice)
    model([("No effusion.", "No pleural effusion.")])
    lock = Lock()

    def score(pairs: Sequence[tuple[str, str]]) -> Sequence[tuple[float, bool]]:
        with lock:  # Tasks that run at once share the model, and tokenizers are not thread-safe.
            return model(pairs)

    chosen = _chosen_folder(metric, choice) is not None
    return score, f"{describe(WEIGHTS[metric.weights], folder, chosen)}, {settings}"


class Batcher:
    """Callers queue their item, and whoever holds the lock computes what is waiting."""

    def __init__(self, function: Callable[[Sequence[Any]], Sequence[Any]], size: int = 128) -> None:
        self._function, self._size, self._lock = function, size, anyio.Lock()
        self._waiting: list[tuple[Any, list[Any]]] = []

    async def __call__(self, item: Any) -> Any:
        """The item's result, or what computing it raised."""
        done: list[Any] = []
        self._waiting.append((item, done))
        async with self._lock:
            while not done:
                if len(self._waiting) < self._size:
                    await anyio.sleep(_GATHER_SECONDS)
                batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
                # Others' items are in this batch, so cancelling this caller must not drop it.
                with anyio.CancelScope(shield=True):
                    results = await anyio.to_thread.run_sync(self._run, [x for x, _ in batch])
                    for (_, theirs), result in zip(batch, results, strict=True):
                        theirs.append(result)
        return done[0]

    def _run(self, items: Sequence[Any]) -> Sequence[Any]:
        try:
            return self._function(items)
        except Exception as error:
            # One bad item fails its whole batch, so try them one by one.
            return [error] if len(items) == 1 else [self._run([item])[0] for item in items]
