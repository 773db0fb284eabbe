"""What `clinicbench_ddi` costs over a bare Inspect task with the same 5,761 prompts.

Our side is timed whole: loading, prompts, the guard, reading replies and 10,000 resamples. The bare
side gets its samples ready-made, and has `generate()` and `match()`. The model answers at once.
"""

import sys
import tempfile
import zlib

from _timing import target, timed
from inspect_ai import Task
from inspect_ai import eval as run_eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import generate

from inspect_clinical import clinicbench_ddi
from inspect_clinical.tasks.clinicbench.vocabulary import INTERACTIONS

ROWS = 5761


def reply(messages, tools, tool_choice, config):
    label = INTERACTIONS.labels[zlib.crc32(messages[-1].text.encode()) % 5]
    text = f"The sentence names both drugs and says how they relate.\n\nAnswer: {label}"
    output = ModelOutput.from_content("instant", text)
    output.usage = ModelUsage()
    return output


def accuracy(task, limit=None):
    model = get_model("mockllm/instant", custom_outputs=reply, memoize=False)
    with tempfile.TemporaryDirectory() as folder:
        # Without the real-time log Inspect is at its quickest, so our share is at its largest.
        log = run_eval(
            task, model=model, limit=limit, log_dir=folder, log_realtime=False, display="none"
        )[0]
    assert log.results.completed_samples == (limit or ROWS)
    return log.results.scores[0].metrics["accuracy"].value


def main():
    prompts = [(s.id, s.input[-1].text, s.target) for s in clinicbench_ddi().dataset]

    def bare():
        samples = [Sample(text, target=gold, id=name) for name, text, gold in prompts]
        return Task(samples, solver=generate(), scorer=match())

    for build in (bare, clinicbench_ddi):  # Imports and first calls belong to neither side.
        accuracy(build(), limit=20)
    theirs, expected = timed(lambda: accuracy(bare()))
    ours, found = timed(lambda: accuracy(clinicbench_ddi()))
    assert abs(found - expected) < 1e-12, (found, expected)
    detail = f"({ours:.1f} s against {theirs:.1f} s of CPU; both give accuracy {found:.4f})"
    return target("DDI over a bare Inspect task", ours / theirs, at_most=1.3, detail=detail)


if __name__ == "__main__":
    sys.exit(not main())
