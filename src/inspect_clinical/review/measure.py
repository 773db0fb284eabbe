"""Each scorer's agreement with a set of ratings, beside ROUGE-L's on the same summaries."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from inspect_clinical.comparison.summary import FEW_UNITS
from inspect_clinical.comparison.validation import STATISTICS
from inspect_clinical.metrics import Floats, bootstrap
from inspect_clinical.metrics.agreement import correlations
from inspect_clinical.review.scorers import ANY_SCRIPT, NAMES, ROUGE, Scorer, Scores
from inspect_clinical.scorers.figures import Figure, Resampled
from inspect_clinical.scorers.rows import floats

# With more of its draws undefined than one of its tails holds, an interval needs a caution.
_MANY_LOST = 250


@dataclass(frozen=True)
class Rated:
    """One summary. Higher is better in its ratings, as in its scores."""

    cluster: str
    ratings: Mapping[str, float]  # Without those that it lacks.
    scores: Scores


@dataclass(frozen=True)
class Agreement:
    """One scorer against one kind of rating. The figures are by the keys of `STATISTICS`."""

    rating: str
    scorer: Scorer
    n: int
    left_out: int  # Rated summaries that have no score from this scorer.
    figures: Mapping[str, Figure]
    # ROUGE-L on the same summaries, and the scorer's figure minus that.
    rouge: Mapping[str, Figure] = field(default_factory=dict)
    differences: Mapping[str, Figure] = field(default_factory=dict)
    note: str = ""


def agreements(rated: Sequence[Rated], kinds: Sequence[str]) -> Iterator[Agreement]:
    """Every scorer against each of these kinds of rating that any summary has."""
    found = {scorer for each in rated for scorer in each.scores} - {ANY_SCRIPT}
    scorers = sorted(found, key=lambda scorer: (NAMES.index(scorer.name), scorer.model))
    for kind in kinds:
        if with_rating := [each for each in rated if kind in each.ratings]:
            yield from (_agreement(with_rating, kind, scorer) for scorer in scorers)


def _agreement(rated: Sequence[Rated], kind: str, scorer: Scorer) -> Agreement:
    kept = [each for each in rated if each.scores.get(scorer) is not None]
    n, left_out = len(kept), len(rated) - len(kept)
    clusters = [each.cluster for each in kept]
    ratings = floats(each.ratings[kind] for each in kept)
    own, overlap = (floats(each.scores[x] for each in kept) for x in (scorer, ROUGE))
    if reason := why_undefined(own, ratings, clusters):
        figures = dict.fromkeys(STATISTICS, Figure(math.nan, n=n))
        return Agreement(kind, scorer, n, left_out, figures, note=reason)
    ours = correlated(own, ratings, clusters)
    figures = _figures(ours, n)
    notes = []
    if figures["kendall"].lost > _MANY_LOST:
        notes.append("so few summaries differ from the rest that the intervals are unreliable")
    if scorer == ROUGE and (others := sum(ANY_SCRIPT in each.scores for each in kept)):
        notes.append(f"it is {ANY_SCRIPT.name} for {others} summaries in other scripts")
    note = "; ".join(notes)
    if scorer == ROUGE:
        return Agreement(kind, scorer, n, left_out, figures, note=note)
    theirs = correlated(overlap, ratings, clusters)
    gap = Resampled(
        {name: ours.estimates[name] - theirs.estimates[name] for name in STATISTICS},
        {name: ours.replicates[name] - theirs.replicates[name] for name in STATISTICS},
        ours.clusters,
    )
    return Agreement(
        kind, scorer, n, left_out, figures, _figures(theirs, n), _figures(gap, n), note
    )


def why_undefined(scores: Floats, ratings: Floats, clusters: Sequence[str]) -> str:
    """Why no correlation is given; empty if one is."""
    if len(set(clusters)) < FEW_UNITS:
        return f"there are under {FEW_UNITS} cases or patients with a rating and a score"
    if ratings.min() == ratings.max():
        return "every summary has the same rating"
    return "every summary has the same score" if scores.min() == scores.max() else ""


def correlated(x: Floats, y: Floats, clusters: Sequence[str]) -> Resampled:
    """The same clusters always get the same draws, which is what pairs two scorers."""
    indices, count = bootstrap.cluster_indices(clusters)
    statistic = correlations(x, y, indices, count)
    replicates = bootstrap.resample(statistic, bootstrap.draw_counts(count))
    return Resampled(bootstrap.estimate(statistic, count), replicates, count)


def _figures(found: Resampled, n: int) -> dict[str, Figure]:
    return {name: found.figure(name, n) for name in STATISTICS}
