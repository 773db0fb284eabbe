"""Reading findings: its share of a sample's time, and its growth on hostile texts.

With INSPECT_CLINICAL_DATA it also prints the validation figures; `--accuracy` prints only those.
"""

import gc
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import target, timed

from inspect_clinical.findings.errors import compare

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import finding_accuracy, iu_codes

SAMPLES = 400
SIZES = (100_000, 1_000_000)
# An invented case from an intensive care unit. It is longer than most, and far fuller of findings.
SOURCE = """The endotracheal tube ends 4 cm above the carina. A right jugular catheter ends in
the lower SVC. Lung volumes are low. The heart is moderately enlarged, as before. There is mild
pulmonary edema, and a small left pleural effusion with adjacent opacity that may be atelectasis.
No pneumothorax is seen. The bones are unremarkable."""
REFERENCE = "Mild pulmonary edema and a small left effusion. Stable cardiomegaly."
REPLY = "1. Moderate cardiomegaly with mild edema.\n2. Small right effusion.\n3. No pneumothorax."
# Each is repeated to fill a text. They keep setting off cues, or leave a phrase or list unended.
SHAPES = [
    *" \n.,:?(-#|<9a",
    *["no ", "left ", "small ", "heart ", "effusion ", "resolved ", "heart normal ", "effusion, "],
    *["no effusion or ", "effusion and ", "left and ", "effusion is not seen, ", "effusion: no: "],
    *["opacity may be pneumonia ", "heart, ", "- No evidence of:\n", "effusion:\n", "a\n", "NO\n"],
    *["history: ", "mild to ", "effusion. ", "left and small effusion, ", "<p ", "1) A "],
    "No left opacity. Right consolidation, possible mild pneumonia. ETT removed. PICC. ",
]


def inspect_seconds():
    """Inspect's own time for a sample, with a model that answers at once."""
    from inspect_ai import Task
    from inspect_ai import eval as run_eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import match

    def reply(messages, tools, tool_choice, config):
        output = ModelOutput.from_content("instant", REPLY)
        output.usage = ModelUsage()
        return output

    def run(count):
        task = Task([Sample(SOURCE, target=REFERENCE) for _ in range(count)], scorer=match())
        model = get_model("mockllm/instant", custom_outputs=reply, memoize=False)
        with tempfile.TemporaryDirectory() as folder:
            # Without the real-time log Inspect is at its quickest, so our share is at its largest.
            log = run_eval(task, model=model, log_dir=folder, log_realtime=False, display="none")[0]
        assert log.results.completed_samples == count

    run(20)
    return timed(partial(run, SAMPLES))[0] / SAMPLES


def share(data_folder):
    sets = {"an intensive care case": [(REPLY, REFERENCE, SOURCE)] * SAMPLES}
    if data_folder:
        reports = iu_codes.reports(data_folder, held_out=False)
        sets["IU X-ray"] = [(x.impression, x.impression, x.findings) for x in reports]
    theirs, met = inspect_seconds(), []
    for name, cases in sets.items():
        ours = timed(lambda cases=cases: [compare(*x) for x in cases], repeats=3)[0] / len(cases)
        detail = f"({1000 * ours:.2f} ms against {1000 * theirs:.1f} ms)"
        met.append(target(f"{name}, over Inspect", ours / theirs, at_most=0.1, detail=detail))
    return all(met)


def growth():
    # Or the collector's walks over Inspect's own objects would fall on the long texts alone.
    gc.collect()
    gc.freeze()
    rows = []
    for shape in SHAPES:
        small, large = ((shape * size)[:size] for size in SIZES)
        base = timed(partial(compare, small, REFERENCE, SOURCE), repeats=2)[0]
        seconds = timed(partial(compare, large, REFERENCE, SOURCE))[0]
        rows.append((seconds / base, seconds, shape))
    ratio, _, shape = max(rows)
    _, seconds, slowest = max(rows, key=lambda row: row[1])
    detail = f"repeating {shape!r}; the slowest megabyte, {slowest!r}, takes {seconds:.1f} s"
    return target("ten times the text", ratio, at_most=20, detail=detail)


def main():
    data = os.environ.get("INSPECT_CLINICAL_DATA")
    data_folder = Path(data) if data else None
    if "--accuracy" in sys.argv and not data_folder:
        sys.exit("Set INSPECT_CLINICAL_DATA to the folder that holds iu_xray and negex.")
    met = [finding_accuracy.show(data_folder, target)] if data_folder else []
    if "--accuracy" not in sys.argv:
        met += [share(data_folder), growth()]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
