"""A report on 5 models by 23 tasks, against Inspect reading the same logs whole.

Each task runs once on its sample data. Its log is then copied out to `SAMPLES` samples under new
ids, and to five models whose answers are drawn from the original's.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from _timing import target
from inspect_ai import eval as run_eval
from inspect_ai.log import write_eval_log
from inspect_ai.model import get_model

from inspect_clinical._messages import progress
from inspect_clinical.tasks.index import TASKS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.server import serve

MODELS = 5
SAMPLES = 300

READ = """
import sys, pathlib, inspect_ai.log
for path in pathlib.Path(sys.argv[1]).glob("*.eval"):
    inspect_ai.log.read_eval_log(path)
"""


def likelihoods(handler):
    prompt = json.loads(handler.rfile.read(int(handler.headers["content-length"])))["prompt"]
    found = [{"1": {"logprob": -len(word)}} for word in prompt.split()]
    choice = {"index": 0, "text": "", "finish_reason": "length", "prompt_logprobs": [None, *found]}
    handler.send(200, {"id": "1", "model": "m", "choices": [choice]})


def original(entry, folder, address):
    model = get_model("openai-api-completions/local/m", base_url=address, api_key="none")
    arguments = {"data": "sample"}
    if entry.name == "mimic_repsum":
        arguments["metrics"] = ["rougeL", "bleu", "rouge1", "rouge2"]
    return run_eval(
        f"inspect_clinical/{entry.name}",
        model=f"baseline/{entry.baselines[1]}" if entry.generates else model,
        task_args=arguments,
        limit=60,
        log_dir=str(folder),
        display="none",
        log_level="error",
    )[0]


def copy(log, model):
    generator, samples = random.Random(model), []
    for index in range(SAMPLES):
        sample = log.samples[index % len(log.samples)]
        ((name, score),) = sample.scores.items()
        stats, other = score.metadata["stats"], generator.choice(log.samples).scores[name]
        if generator.random() < model / MODELS:
            kept = {"label": stats["label"]} if "label" in stats else {}
            stats = other.metadata["stats"] | kept
        if "phenotypes" in stats:
            stats = stats | {"prediction": [generator.random() * p for p in stats["prediction"]]}
        metadata = score.metadata | {"cluster": str(index), "stats": stats}
        scores = {name: score.model_copy(update={"metadata": metadata})}
        samples.append(sample.model_copy(update={"id": str(index), "scores": scores}))
    dataset = log.eval.dataset.model_copy(update={"sample_ids": [s.id for s in samples]})
    spec = log.eval.model_copy(update={"model": f"mockllm/model-{model}", "dataset": dataset})
    return log.model_copy(update={"eval": spec, "samples": samples})


def measured(*command):
    """A new process's processor seconds and peak gigabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )


def main():
    with tempfile.TemporaryDirectory() as scratch, serve(likelihoods) as address:
        folder = Path(scratch)
        with progress("Making logs", len(TASKS)) as advance:
            for entry in TASKS.values():
                log = original(entry, folder / "originals", address)
                for model in range(MODELS):
                    write_eval_log(copy(log, model), folder / "logs" / f"{entry.name}-{model}.eval")
                advance(1)
        reading, _ = measured(sys.executable, "-c", READ, folder / "logs")
        command = Path(sys.executable).with_name("inspect-clinical")
        reporting, memory = measured(command, "report", folder / "logs", "--out", folder / "out")
        rows = (folder / "out/results.csv").read_text().splitlines()[1:]
        assert len({tuple(row.split(",")[:2]) for row in rows}) == MODELS * len(TASKS)
    detail = f"{reporting:.1f} s against {reading:.1f} s, {MODELS * len(TASKS) * SAMPLES:,} samples"
    return [
        target("report, times Inspect's reading", reporting / reading, at_most=2, detail=detail),
        target("report, peak GB", memory, at_most=2),
    ]


if __name__ == "__main__":
    sys.exit(not all(main()))
