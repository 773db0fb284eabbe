"""How often verdicts are wrong, and how often a true difference is found, in simulated studies.

A rate from a few hundred studies is itself uncertain. It misses its target only if a rate on
target would stray so far less than once in 1,000 runs. `--times 10` narrows that allowance.
"""

import argparse
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from _timing import target
from scipy import stats

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import simulation
from support.simulation import GUESSES, LOPSIDED, WORLDS

RARE, POWER = (0.0, 0.05), (0.75, 0.85)
# For each measure: its world, the pilot's events, and a margin that such a pilot seldom shows.
PILOTS = {
    "auroc": ("mortality", 14, 0.15),
    "average_precision": ("mortality", 14, 0.2),
    "brier": ("mortality", 14, 0.025),
    "accuracy": ("questions", 20, 0.08),
    "rougeL": ("summaries", 30, 0.06),
    "entity_f1": ("entities", 40, 0.06),
}


@dataclass(frozen=True)
class Check:
    """`simulate(generator, studies=...)` gives a share, or one for each measure."""

    name: str
    simulate: partial
    studies: int
    bounds: tuple[float, float]


def checks():
    for name, world in WORLDS.items():
        for events in (10, 14, 30, 200):
            # A ranking of 200 events is slow to resample.
            slow = len(world.measures) > 1
            studies = (100 if events == 200 else 300) if slow else (300 if events == 200 else 1000)
            given, place = {"world": world, "events": events}, f"{name}, {events} events"
            equal = partial(simulation.false_verdicts, **given, skills=(1.0, 1.0))
            yield Check(f"false verdict, {place}", equal, studies, RARE)
            # The more events, the closer the arms, so that the margin stays near what can be shown.
            skills = (1.5 - 4 / events**0.5, 1.5)
            worse = partial(simulation.false_no_worse, **given, skills=skills)
            yield Check(f"false no worse, {place}", worse, studies, RARE)
    for reference in (False, True):
        six = {"skills": (1.0,) * 6, "reference": reference}
        for name, events, studies in (("mortality", 14, 200), ("summaries", 200, 400)):
            equal = partial(simulation.false_verdicts, world=WORLDS[name], events=events, **six)
            label = f"false verdict, {name}, six arms{' with a reference' if reference else ''}"
            yield Check(label, equal, studies, RARE)
    given = {"world": WORLDS["summaries"], "events": 30, "reference": True}
    ties = partial(simulation.false_verdicts, **given, skills=(2.0, 2.0, 1.0, 1.0))
    yield Check("false verdict, two separate ties with a reference", ties, 2000, RARE)
    for events in (14, 30):
        given = {"world": WORLDS["mortality"], "events": events, "skills": (2.0, 3.0)}
        worse = partial(simulation.false_no_worse, **given)
        yield Check(f"false no worse, AUROC 0.92 against 0.98, {events} events", worse, 200, RARE)
        skills = (simulation.skill_for(1 - 1.5 / events),) * 2
        equal = partial(simulation.false_verdicts, world=LOPSIDED, events=events, skills=skills)
        yield Check(f"false verdict, a lopsided arm, {events} events", equal, 300, RARE)
    guess = partial(simulation.false_verdicts, world=GUESSES, events=10, skills=(0.2, 0.0))
    yield Check("false verdict, random flags against a constant", guess, 300, RARE)
    yield Check("AUROC 0.86 beats a constant", partial(simulation.beats_a_constant), 300, (0.9, 1))
    for events in (14, 30):
        found = partial(simulation.power_at_detectable, events=events)
        yield Check(f"power at the detectable AUROC, {events} events", found, 300, POWER)
    for measure, (name, events, margin) in PILOTS.items():
        given = {"world": WORLDS[name], "name": measure, "events": events}
        power = partial(simulation.power_at_stated_size, **given)
        yield Check(f"power at n_needed, {measure}", power, 300, POWER)
        yield Check(f"power at n_for_margin, {measure}", partial(power, margin=margin), 300, POWER)


def run(check, times):
    generator = np.random.default_rng(zlib.crc32(check.name.encode()))
    found = check.simulate(generator, studies=check.studies * times)
    return found if isinstance(found, dict) else {"": found}


def within(name, share, studies, bounds):
    """Print a share beside its target, and return whether it is on target but for chance."""
    low, high = simulation.allowed(studies, *bounds)
    met = bool(low <= share <= high)
    aim = f"{bounds[0]:.0%} to {bounds[1]:.0%}; {low:.1%} to {high:.1%} in {studies:,} studies"
    print(f"{'met   ' if met else 'MISSED'} {name}: {share:.1%} (target {aim})", flush=True)
    return met


def main(times, only):
    met, pooled = [], {}
    every = [check for check in checks() if only in check.name]
    if not every:
        sys.exit(f"No check has {only!r} in its name. Try '200 events' or 'power'.")
    with ProcessPoolExecutor() as pool:
        for check, shares in zip(every, pool.map(partial(run, times=times), every), strict=True):
            studies = check.studies * times
            for measure, share in shares.items():
                name = f"{check.name}, {measure}".removesuffix(", ")
                met.append(within(name, share, studies, check.bounds))
                if check.bounds == RARE:
                    key = f"{check.name.split(',')[0]}, all the above, {measure}"
                    pooled.setdefault(key, []).append((share, studies))
    # Together, the studies show an excess that each setting's allowance would hide.
    for name, parts in pooled.items():
        shares, studies = zip(*parts, strict=True)
        met.append(within(name, np.average(shares, weights=studies), sum(studies), RARE))
    for name, both in simulation.classic_p_values(np.random.default_rng(0), 500, 10).items():
        gap = np.abs(np.subtract(*stats.norm.isf(both.T / 2))).max()
        detail = f"largest gap in p {np.abs(np.subtract(*both.T)).max():.4f}, 500 events"
        met.append(target(f"largest gap in z from {name}'s test", gap, at_most=0.1, detail=detail))
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1, help="multiply the number of studies")
    parser.add_argument("--only", default="", help="run the simulations with this in their name")
    options = parser.parse_args()
    sys.exit(not all(main(options.times, options.only)))
