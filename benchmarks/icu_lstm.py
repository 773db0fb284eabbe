"""The LSTMs on an hourly task: one pass over a stay against a pass for each hour, and memory.

Both sides use the same network, the same discretized stays and the same batching by length, on the
training split of the MIMIC-III demo. The side that feeds each prefix is timed on a seeded few.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from _timing import target, timed

from inspect_clinical.baselines.lstm import architecture, paper_settings
from inspect_clinical.baselines.lstm.batches import Passes, records
from inspect_clinical.baselines.lstm.network import Network
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu.build.draft import Draft
from inspect_clinical.icu.build.write import write_cohort
from inspect_clinical.icu.discretize import scale_of
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.terms import CLEAN_VARIABLES

TASK = "decompensation"
PREFIXES = 256
STAYS, HOURS = (2_000, 20_000), 100
# The peak of this process alone: `ru_maxrss` would start from that of its parent.
FIT = """
import sys
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.load import load_cohort
cohort = load_cohort(sys.argv[1])
model = fitted("lstm-ds", "decompensation", cohort, {"dim": 4, "epochs": 1, "batch_size": 40})
model.predict("decompensation", cohort, cohort.samples("decompensation", "test"))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def predict(network, passes, hours):
    found = np.empty(passes.counts[TASK])
    with torch.no_grad():
        for batch in passes.batches(hours, np.arange(len(passes.lengths))):
            found[batch.targets[TASK].rows] = network(batch)[TASK][:, 0].sigmoid().numpy()
    return found


def gradient(network, passes, hours, size):
    """An epoch without its updates, which would cost the side with more batches more."""
    network.zero_grad()
    for chosen in passes.shuffled(size, len(passes.lengths), np.random.default_rng(0)):
        for batch in passes.batches(hours, chosen):
            network.losses(batch)[TASK].backward()
    return torch.cat([each.grad.flatten() for each in network.parameters()]).numpy()


def speed(name, cohort, folder):
    settings = paper_settings(name, (TASK,)).model_copy(update={"device": "cpu"})
    network = Network(cohort, [TASK], architecture(name, (TASK,), settings), settings)
    samples = cohort.samples(TASK, "train")
    scale = scale_of(cohort, cohort.stays.filter(split="train"))

    def measured(rows, causal):
        passes = Passes({TASK: rows}, causal)
        passes.labels[TASK] = network.heads[TASK].encoded(rows["label"].to_numpy())
        with records(cohort, passes.stays, scale, folder) as hours:
            return {
                "training": timed(partial(gradient, network, passes, hours, settings.batch_size)),
                "prediction": timed(partial(predict, network, passes, hours)),
            }

    few = samples.sample(PREFIXES, seed=0)
    expected, slow, fast = measured(few, True), measured(few, False), measured(samples, True)
    met = []
    for work, (seconds, values) in slow.items():
        np.testing.assert_allclose(expected[work][1], values, atol=1e-4 * np.abs(values).max())
        ours, theirs = 1e3 * fast[work][0] / len(samples), 1e3 * seconds / len(few)
        detail = f"{ours:.3f} ms a labelled hour against {theirs:.2f} ms"
        met.append(target(f"{name} {work}, speed-up", theirs / ours, at_least=10, detail=detail))
    return all(met)


def peak(stays, folder):
    """Megabytes to fit and predict on a cohort of this many invented stays, and its hourly rows."""
    numbers = np.arange(stays)
    names = [f"s{number}" for number in numbers]
    splits = np.array(["train"] * 5 + ["validation", "test"])[numbers % 7]
    table = pl.DataFrame({"stay": names, "file": names, "patient": names, "split": splits})
    table = table.with_columns(los=HOURS, mortality=numbers % 2)
    table = table.with_columns(death=pl.when(mortality=1).then(HOURS))
    events = pl.DataFrame({"number": numbers}).with_columns(
        hours=1.0, variable=8, value=70 + numbers % 30, level=-1
    )
    origin = Origin("sample", "", "open", synthetic=True)
    folder.mkdir()
    manifest = write_cohort(Draft(origin, CLEAN_VARIABLES, table, [events], (TASK,), {}), folder)
    manifest.write(folder)
    run = subprocess.run(
        ["env", f"INSPECT_CLINICAL_CACHE={folder}-cache", sys.executable, "-c", FIT, folder],
        capture_output=True,
        check=True,
    )
    return int(run.stdout) / 1024, sum(count.samples for count in manifest.counts[TASK].values())


def main():
    with tempfile.TemporaryDirectory() as scratch:
        cohort, folder = load_cohort("mimic_iii_demo"), Path(scratch)
        results = [speed(name, cohort, folder) for name in ("lstm-ds", "channel-lstm-ds")]
        if sys.platform == "linux":
            (low, few), (high, many) = (peak(stays, folder / str(stays)) for stays in STAYS)
            detail = f"{high:.0f} MB for {many:,} hourly rows against {low:.0f} MB for {few:,}"
            results.append(target("peak memory, ratio", high / low, at_most=1.25, detail=detail))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
