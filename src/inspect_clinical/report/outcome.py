"""A section's verdict, in words."""

import math
from collections.abc import Sequence

from inspect_clinical._errors import listed
from inspect_clinical.report.analysis import Analysis
from inspect_clinical.report.compare import Comparison
from inspect_clinical.report.families import LOWER_IS_BETTER
from inspect_clinical.report.runs import Run
from inspect_clinical.report.wording import number


def leader_of(analysis: Analysis, runs: Sequence[Run] | None = None) -> Run:
    """Of the runs that none beats, the one that beats most; then the one with the best figure."""
    runs = runs or analysis.section.runs
    decided = [p for p in analysis.headline_pairs if p.winner and p.a in runs and p.b in runs]

    def standing(run: Run) -> tuple[int, int]:
        won = [pair.winner is run for pair in decided if run in (pair.a, pair.b)]
        return -won.count(False), won.count(True)

    return max((summary.run for summary in analysis.ranked if summary.run in runs), key=standing)


def outcome(analysis: Analysis) -> tuple[str, list[str]]:
    """The verdict in a few words, and the sentences that qualify it."""
    leader = leader_of(analysis)
    rivals = _rivals(analysis, leader)
    if not rivals:
        return "Nothing to compare", ["Only one model has this measure."]
    beaten = [run.label for run, pair in rivals.items() if pair.winner is leader]
    if len(beaten) == len(rivals):
        others = "all the others" if beaten[1:] else beaten[0]
        return f"{leader.label} is best", [f"It is better than {others}.", *_baseline(analysis)]
    open_pairs = {run.label: pair for run, pair in rivals.items() if pair.winner is not leader}
    level = [label for label, pair in open_pairs.items() if not pair.withheld]
    sentences = [f"{leader.label} is better than {listed(beaten, 'and')}."] * bool(beaten)
    if level:
        sentences.append(f"{'It' if beaten else leader.label} cannot be told from {listed(level)}.")
        sizes = [size for x in level if not math.isnan(size := open_pairs[x].detectable)]
        if sizes and min(sizes) >= 1 and analysis.family.headline not in LOWER_IS_BETTER:
            sentences.append("The sample is too small to show any difference.")
        elif sizes:
            span = " to ".join(dict.fromkeys(map(number, (min(sizes), max(sizes)))))
            sentences.append(f"The sample could have shown a difference of about {span}.")
    for reason in dict.fromkeys(pair.withheld for pair in open_pairs.values() if pair.withheld):
        labels = [label for label, pair in open_pairs.items() if pair.withheld == reason]
        sentences.append(f"No verdict between {leader.label} and {listed(labels)}: {reason}.")
    return "No single winner", sentences + _baseline(analysis)


def _rivals(analysis: Analysis, run: Run) -> dict[Run, Comparison]:
    return {p.b if p.a is run else p.a: p for p in analysis.headline_pairs if run in (p.a, p.b)}


def _baseline(analysis: Analysis) -> list[str]:
    """How the other language models fare against the best baseline."""
    baselines = [run for run in analysis.section.runs if run.is_baseline]
    if not baselines or (best := leader_of(analysis, baselines)) is leader_of(analysis):
        return []
    found: dict[str, list[str]] = {"Better than": [], "Worse than": [], "Cannot be told from": []}
    for run, pair in _rivals(analysis, best).items():
        if not run.is_baseline and run is not leader_of(analysis):
            relation = {run: "Better than", best: "Worse than", None: "Cannot be told from"}
            found[relation[pair.winner]].append(run.label)
    return [
        f"{relation} the best baseline ({best.label}): {', '.join(labels)}."
        for relation, labels in found.items()
        if labels
    ]
