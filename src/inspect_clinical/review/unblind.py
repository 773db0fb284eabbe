"""Joining raters' sheets to the logs, and measuring the scorers, the models and the raters."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean

from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.metrics.agreement import wilson
from inspect_clinical.review.cases import Case, Pool, Reply
from inspect_clinical.review.measure import Agreement, Rated, agreements, correlated, why_undefined
from inspect_clinical.review.ratings import Rating, Sheet
from inspect_clinical.review.results import SIGNIFICANT, Raters, Share, Subset
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.rows import floats

_ALL_ERRORS = "all errors"
# A model that was not in the review is rated only where it wrote what another did, which is on the
# easy cases. Its share of those would flatter it.
_MOST_UNRATED = 0.1

_Codes = Mapping[str, tuple[Reply, bool]]


@dataclass
class _Summary:
    """One text of one case, with each rater's rating under that rater's number."""

    reply: Reply
    random: bool = False
    ratings: dict[int, Rating] = field(default_factory=dict)


def measure_sheets(sheets: Sequence[Sheet], pools: Sequence[Pool]) -> list[Subset]:
    """For each task: the results on its random sample, then on all its rated cases."""
    replies = (x for pool in pools for case in pool.cases.values() for x in case.replies.values())
    codes = {x.code(random): (x, random) for x in replies for random in (True, False)}
    summaries: dict[tuple[Case, str], _Summary] = {}
    for number, sheet in enumerate(sheets, 1):
        for rating in _matched(sheet, codes):
            reply, random = codes[rating.code]
            summary = summaries.setdefault((reply.case, reply.shown), _Summary(reply))
            summary.random |= random
            summary.ratings[number] = rating
    # In a fixed order, so that sorting the sheet changes no digit.
    ordered = sorted(summaries.values(), key=lambda summary: summary.reply.code(True))
    subsets: list[Subset] = []
    for pool in pools:
        cases = set(pool.cases.values())
        if own := [summary for summary in ordered if summary.reply.case in cases]:
            subsets += _subsets(pool, own)
    return subsets


def _matched(sheet: Sheet, codes: _Codes) -> list[Rating]:
    """The ratings whose codes are in the logs. The others are named."""
    matched = [rating for rating in sheet.ratings if rating.code in codes]
    fix = "Give all the logs that `review` was given, or rescored copies, and keep the codes."
    if not matched:
        raise ClinicalError(f"{sheet.path}: no rated row has a code that matches these logs. {fix}")
    if strays := [rating for rating in sheet.ratings if rating.code not in codes]:
        notice(f"{sheet.path}: left out, as their codes match no log: {_places(strays)}. {fix}")
    _check_alignment(sheet, matched, codes)
    notice(f"{sheet.path}: {len(matched)} rows are rated and used, and {sheet.unrated} are blank.")
    return matched


def _check_alignment(sheet: Sheet, matched: Sequence[Rating], codes: _Codes) -> None:
    """Sorting some columns without the others gives each rating to the wrong summary."""

    def letters(text: str) -> str:
        return re.sub(r"\W", "", text).casefold()

    own = [letters(codes[rating.code][0].shown) for rating in matched]
    pairs = zip(matched, own, strict=True)
    changed = [x for x, expected in pairs if x.summary and letters(x.summary) != expected]
    for rating in changed:
        if letters(rating.summary) in own:
            raise ClinicalError(
                f"{sheet.path}, {rating.place}: the summary belongs to another row's code. Some "
                "columns were sorted without the others. Undo that, or use an earlier copy."
            )
    if changed:
        notice(
            f"{sheet.path}: the summary is not the one that these logs give, in "
            f"{_places(changed)}. It was edited, or another release laid it out. The ratings "
            "are still used."
        )


def _places(ratings: Sequence[Rating]) -> str:
    places = [rating.place for rating in ratings[:5]]
    return listed([*places, f"{len(ratings) - 5} more"] if len(ratings) > 5 else places, "and")


def _subsets(pool: Pool, summaries: Sequence[_Summary]) -> Iterator[Subset]:
    ratings = f"the site's ratings of {pool.name}" + (" [SYNTHETIC]" if pool.synthetic else "")
    sample = [summary for summary in summaries if summary.random]

    def measured(part: Sequence[_Summary]) -> list[Agreement]:
        return list(agreements(list(map(_rated, part)), (SIGNIFICANT, _ALL_ERRORS)))

    if not sample:
        ratings += ", on its worst cases only"
        yield Subset(ratings, "worst", measured(summaries), SIGNIFICANT, raters=_raters(summaries))
        return
    shares = _shares(pool, sample)
    yield Subset(ratings, "random", measured(sample), SIGNIFICANT, shares, _raters(sample))
    if len(sample) < len(summaries):
        yield Subset(ratings, "all", measured(summaries), raters=_raters(summaries))


def _rated(summary: _Summary) -> Rated:
    """With the mean of the raters' counts, negated so that higher is better."""
    given, reply = summary.ratings.values(), summary.reply
    ratings = {SIGNIFICANT: -fmean(x.significant for x in given)}
    if totals := [x.significant + x.minor for x in given if x.minor is not None]:
        ratings[_ALL_ERRORS] = -fmean(totals)
    return Rated(reply.case.cluster, ratings, reply.scores)


def _shares(pool: Pool, sample: Sequence[_Summary]) -> list[Share]:
    """Each arm on the random cases that the raters reached."""
    erred = {
        (x.reply.case, x.reply.shown): fmean(
            rating.significant > 0 for rating in x.ratings.values()
        )
        for x in sample
    }
    cases = dict.fromkeys(case for case, _ in erred)
    shares = []
    for label, arm in pool.arms.items():
        replies = {case: reply for case in cases if (reply := case.by_arm.get(label))}
        rated = {
            case: erred[case, x.shown] for case, x in replies.items() if (case, x.shown) in erred
        }
        unanswered = sum(label in case.by_arm for case in cases) - len(replies)
        unrated = len(cases) - unanswered - len(rated)
        if rated and unrated <= _MOST_UNRATED * (len(rated) + unrated):
            shares.append(Share(label, _share(rated, unrated), unrated, unanswered))
        elif not arm.is_baseline:
            note = "too few of its summaries were rated"
            shares.append(Share(label, Figure(math.nan, n=len(rated)), unrated, unanswered, note))
    return shares


def _share(rated: Mapping[Case, float], unrated: int) -> Figure:
    """The interval allows for any rating of the unrated, and for a patient's cases being alike."""
    errors, n = sum(rated.values()), len(rated)
    sizes = Counter(case.cluster for case in rated).values()
    effective = n**2 / sum(size**2 for size in sizes)  # Kish's effective sample size.
    low = wilson(errors / (n + unrated), effective)[0]
    high = wilson((errors + unrated) / (n + unrated), effective)[1]
    return Figure(errors / n, low, high, n)


def _raters(summaries: Sequence[_Summary]) -> list[Raters]:
    """Each pair of raters, which shows how much agreement a scorer could hope for."""
    found = []
    for pair in combinations(sorted({number for x in summaries for number in x.ratings}), 2):
        both = [x for x in summaries if x.ratings.keys() >= set(pair)]
        clusters = [x.reply.case.cluster for x in both]
        first, second = (floats(x.ratings[number].significant for x in both) for number in pair)
        if why_undefined(first, second, clusters):
            note = "they share too few cases, or one gave the same rating throughout"
            found.append(Raters(pair, Figure(math.nan, n=len(both)), note))
        else:
            figure = correlated(first, second, clusters).figure("kendall", len(both))
            found.append(Raters(pair, figure))
    return found
