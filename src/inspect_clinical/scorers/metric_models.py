"""Deciding, before any model is called, which of mimic_repsum's metrics can run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

from inspect_clinical._errors import ClinicalError, listed

METRICS = ("rougeL", "bleu", "rouge1", "rouge2", "bleurt", "bert_score", "F1-Radgraph")

# Each neural metric's weights, and the package that it needs beside torch and transformers.
NEURAL = {
    "bleurt": ("bleurt", "transformers"),
    "bert_score": ("bert_score", "bert_score"),
    "F1-Radgraph": ("radgraph", "radgraph"),
}

PairScorer = Callable[[Sequence[tuple[str, str]]], Sequence[tuple[float, bool]]]


@dataclass(frozen=True)
class ModelChoice:
    """The user's choices for the neural metrics; a model is a local folder."""

    bert_score_model: str | None = None
    bert_score_layer: int | None = None
    bleurt_model: str | None = None
    radgraph_model: str | None = None
    metric_dtype: str = "float32"

    def folder(self, metric: str) -> str | None:
        """The folder that the user gave for a metric."""
        chosen: str | None = getattr(self, f"{NEURAL[metric][0]}_model", None)
        return chosen


@dataclass(frozen=True)
class MetricPlan:
    """The metrics that will run, their models, and why the others will not."""

    metrics: list[str] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def plan_metrics(asked: Sequence[str] | None, choice: ModelChoice) -> MetricPlan:
    """Load and try each metric. One that was asked for, or given a model, must work."""
    known = {name.lower(): name for name in METRICS} | {"radgraph": "F1-Radgraph"}
    names = [name.lower() for name in asked or ()]
    if unknown := [name for name in asked or () if name.lower() not in (*known, "all")]:
        raise ClinicalError(f"There is no metric {unknown[0]}. Choose {listed([*METRICS, 'all'])}.")
    wanted = set(METRICS) if "all" in names else {known[name] for name in names}
    plan = MetricPlan()
    for name in METRICS:
        if wanted and name not in wanted:
            plan.left_out[name] = "it was not asked for"
            continue
        if name in NEURAL:
            required = name in wanted or choice.folder(name) is not None
            try:
                plan.models[name] = load_metric(name, choice, download=required)[1]
            except ClinicalError as error:
                if required:
                    raise ClinicalError(f"The metric {name} cannot run: {error}") from None
                plan.left_out[name] = str(error)
                continue
        plan.metrics.append(name)
    return plan


def load_metric(name: str, choice: ModelChoice, download: bool = False) -> tuple[PairScorer, str]:
    """A neural metric that has scored a trial pair, and its model's description."""
    from inspect_clinical.data.weights import WEIGHTS, fetch_weights, find_weights, weight_files

    weights_name, package = NEURAL[name]
    fetch = f"`inspect-clinical fetch {weights_name}`"
    if not all(map(_installed, ("torch", "transformers", package))):
        raise ClinicalError(
            f'it needs the neural extra. Run `pip install ".[neural]"` in a clone, then {fetch}.'
        )
    advice = f"Run {fetch}, or give a folder with -T {weights_name}_model=DIR."
    if chosen := choice.folder(name):
        folder = Path(chosen).expanduser().resolve()
        if folder.name == "radgraph-xl":
            folder = folder.parent
        if not weight_files(folder):
            raise ClinicalError(f"{chosen} is not a folder with a model's weights. {advice}")
    elif found := find_weights(WEIGHTS[weights_name]):
        folder = found
    elif download:
        try:
            folder = fetch_weights(WEIGHTS[weights_name])
        except ClinicalError as error:
            raise ClinicalError(f"{error} {advice}") from None
    else:
        raise ClinicalError(f"its weights are not on this machine. {advice}")
    try:
        return _load(name, folder, bool(chosen), choice.bert_score_layer, choice.metric_dtype)
    except Exception as error:  # Three libraries, each with its own ways to fail.
        cause = f"{type(error).__name__}: {error}".removeprefix("ClinicalError: ")
        if isinstance(error, ImportError):
            advice = 'Run `pip install -c constraints.txt ".[neural]"` in a clone.'
        raise ClinicalError(f"it failed to load ({cause.splitlines()[0]}). {advice}") from None


def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except (ImportError, ValueError):
        return False


@lru_cache(maxsize=len(NEURAL))
def _load(
    name: str, folder: Path, chosen: bool, layer: int | None, dtype: str
) -> tuple[PairScorer, str]:
    from inspect_clinical.data.weights import WEIGHTS, describe, radgraph_root

    model: PairScorer
    if name == "bert_score":
        from inspect_clinical.metrics.neural.bertscore import BertScore

        model = encoder = BertScore(folder, layer, dtype)
        settings = f"layer {encoder.layer}, {dtype}"
    elif name == "bleurt":
        from inspect_clinical.metrics.neural.bleurt import Bleurt

        model, settings = Bleurt(folder, dtype), dtype
    else:
        from inspect_clinical.metrics.neural.f1_radgraph import F1Radgraph

        with radgraph_root(folder) as root:
            model, settings = F1Radgraph(root), "radgraph-xl, partial"
    model([("No effusion.", "No pleural effusion.")])
    lock = Lock()

    def score(pairs: Sequence[tuple[str, str]]) -> Sequence[tuple[float, bool]]:
        with lock:  # Tasks that run at once share the model, and tokenizers are not thread-safe.
            return model(pairs)

    return score, f"{describe(WEIGHTS[NEURAL[name][0]], folder, chosen)}, {settings}"
