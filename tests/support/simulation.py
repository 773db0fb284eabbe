"""Simulated studies whose truth is known, put through the product's own comparison.

An arm's skill is how far its evidence separates right from wrong, in standard deviations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from support.sections import compared, make_arm

PREVALENCE = 0.14
REPLICATES = 1000  # The fewest that any task takes.
RISK = ("auroc", "average_precision", "brier")


@dataclass(frozen=True)
class Study:
    """Each arm's statistics as columns, and each row's cluster."""

    columns: list[dict[str, np.ndarray]]
    clusters: np.ndarray

    def arms(self):
        clusters, arms = self.clusters.tolist(), []
        for name, arm in enumerate(self.columns):
            rows = zip(*(column.tolist() for column in arm.values()), strict=True)
            rows = [dict(zip(arm, row, strict=True)) for row in rows]
            arms.append(make_arm(str(name), rows, clusters=clusters))
        return arms

    def redrawn(self, generator, samples):
        """A new study of about so many rows, from a population that is exactly this one."""
        members = np.split(
            np.arange(len(self.clusters)), np.flatnonzero(np.diff(self.clusters)) + 1
        )
        size = round(samples * len(members) / len(self.clusters))
        drawn = [members[index] for index in generator.integers(len(members), size=size)]
        rows, clusters = np.concatenate(drawn), np.arange(size).repeat(list(map(len, drawn)))
        return Study([{k: v[rows] for k, v in arm.items()} for arm in self.columns], clusters)


@dataclass(frozen=True)
class World:
    """A task, the measures to watch, and `draw(generator, events, skills)` to make a study."""

    task: str
    measures: tuple[str, ...]
    draw: Callable[..., Study]

    def compare(self, study, reference=False, margins=None):
        """Each measure's differences. The reference, if there is one, is the last arm."""
        arms = study.arms()
        found = compared(self.task, arms, REPLICATES, arms[-1] if reference else None, margins)
        return {name: found[name] for name in self.measures}


def _noises(generator, shape, arms):
    """Half of each arm's noise is the case's own difficulty, which all arms share."""
    return (generator.normal(size=shape) + generator.normal(size=(arms, *shape))) / np.sqrt(2)


def _risks(labels, noises, skills, clusters):
    """Calibrated risks. A skill of zero gives a constant."""
    columns = []
    for skill, noise in zip(skills, noises, strict=True):
        logit = skill * (skill * labels + noise) - skill**2 / 2 + special.logit(PREVALENCE)
        risk = special.expit(logit)
        columns.append({"label": labels, "prediction": risk, "filled": np.zeros(len(risk), bool)})
    return Study(columns, clusters)


def _deaths(events):
    return (np.arange(round(events / PREVALENCE)) < events).astype(float)


def mortality(generator, events, skills):
    labels = _deaths(events)
    noises = _noises(generator, labels.shape, len(skills))
    return _risks(labels, noises, skills, np.arange(len(labels)))


def hours(generator, events, skills):
    """Stays of uneven length. A death marks the last three rows, and a stay's rows err alike."""
    died = _deaths(events)
    lengths = generator.geometric(0.25, len(died))
    patients = np.arange(len(died)).repeat(lengths)
    labels = died[patients] * (lengths.cumsum()[patients] - np.arange(len(patients)) <= 3)
    noises = 0.9 * _noises(generator, died.shape, len(skills))[:, patients]
    noises += np.sqrt(1 - 0.9**2) * generator.normal(size=noises.shape)
    return _risks(labels, noises, skills, patients)


def guesses(generator, events, skills):
    """Arms that know nothing: each says 0.5, but 0.9 for a random share, which is its `skill`."""
    labels = _deaths(events)
    risks = (0.5 + 0.4 * (generator.random(len(labels)) < share) for share in skills)
    columns = [{"label": labels, "prediction": x, "filled": x < 0} for x in risks]
    return Study(columns, np.arange(len(labels)))


def lopsided(generator, events, skills):
    """Two arms of one AUROC. The first is perfect but for a share of deaths that it ranks last."""
    study = mortality(generator, events, skills)
    labels, auroc = study.columns[0]["label"], special.ndtr(skills[0] / np.sqrt(2))
    seen = np.where(generator.random(len(labels)) < auroc, 0.9, 0.01)
    study.columns[0]["prediction"] = np.where(labels, seen, generator.uniform(0.1, 0.2, len(seen)))
    return study


def questions(generator, events, skills):
    """So many questions that an arm with a skill of 1 gets `events` of them wrong."""
    size = round(events / special.ndtr(-1))
    right = _noises(generator, (size,), len(skills)) < np.array(skills)[:, None]
    return Study([{"correct": each.astype(float)} for each in right], np.arange(size))


def summaries(generator, events, skills):
    """A skewed score for each of `events` summaries."""
    logits = _noises(generator, (events,), len(skills)) + np.array(skills)[:, None] - 2
    return Study([{"rougeL": each} for each in special.expit(logits)], np.arange(events))


def entities(generator, events, skills):
    """Of twice as many texts, `events` have from one to five things to find."""
    size, columns = 2 * events, []
    due = np.arange(5) < ((np.arange(size) < events) * generator.geometric(0.5, size))[:, None]
    for skill, noise in zip(skills, _noises(generator, due.shape, len(skills)), strict=True):
        tp, fn = ((due & found).sum(axis=1) for found in (noise < skill, noise >= skill))
        fp = generator.poisson(0.1, size)
        columns.append({"tp": tp, "fp": fp, "fn": fn, "correct": 1.0 * (fp + fn == 0)})
    return Study(columns, np.arange(size))


WORLDS = {
    "mortality": World("icu_mortality", RISK, mortality),
    "hours": World("icu_decompensation", RISK, hours),
    "questions": World("clinicbench_medqa", ("accuracy",), questions),
    "summaries": World("mimic_repsum", ("rougeL",), summaries),
    "entities": World("clinicbench_ncbi_disease", ("entity_f1",), entities),
}
GUESSES = World("icu_mortality", RISK[:2], guesses)
LOPSIDED = World("icu_mortality", RISK[:1], lopsided)

# Each measure by other code than the product's, with higher better.
_TRUTHS = {
    "auroc": lambda x: roc_auc_score(x["label"], x["prediction"]),
    "average_precision": lambda x: average_precision_score(x["label"], x["prediction"]),
    "brier": lambda x: -brier_score_loss(x["label"], x["prediction"]),
    "accuracy": lambda x: x["correct"].mean(),
    "rougeL": lambda x: x["rougeL"].mean(),
    "entity_f1": lambda x: 2 * x["tp"].sum() / (2 * x["tp"] + x["fp"] + x["fn"]).sum(),
}


@cache
def true_losses(world, skills, events=50_000):
    """By how much the first of two arms truly trails, from one vast study."""
    worse, better = world.draw(np.random.default_rng(0), events, skills).columns
    return {name: _TRUTHS[name](better) - _TRUTHS[name](worse) for name in world.measures}


def _shares(world, studies, trial):
    outcomes = [trial() for _ in range(studies)]
    return {name: float(np.mean([each[name] for each in outcomes])) for name in world.measures}


def false_verdicts(generator, world, events, skills, studies, reference=False):
    """The share of studies in which any pair of equal arms gets a verdict.

    Arms are equal if their skills are. Those that guess always are.
    """

    def is_false(pair):
        a, b = (skills[int(arm.label)] for arm in (pair.a, pair.b))
        return pair.winner and (a == b or world.draw is guesses)

    def trial():
        found = world.compare(world.draw(generator, events, skills), reference)
        return {name: any(map(is_false, pairs)) for name, pairs in found.items()}

    return _shares(world, studies, trial)


def false_no_worse(generator, world, events, skills, studies):
    """The share of studies that show "no worse" of an arm that trails by exactly the margin."""
    margins = true_losses(world, skills)

    def trial():
        found = world.compare(world.draw(generator, events, skills), True, margins)
        return {name: bool(pair.within_margin) for name, (pair,) in found.items()}

    return _shares(world, studies, trial)


def skill_for(auroc):
    return np.sqrt(2) * special.ndtri(auroc)


def beats_a_constant(generator, studies):
    """With 14 deaths in 100 and all pairs of six arms, how often AUROC 0.86 beats a constant."""
    world, skills = WORLDS["mortality"], skill_for(np.array([0.86, 0.5, 0.6, 0.7, 0.75, 0.8]))
    pairs = (world.compare(mortality(generator, 14, skills))["auroc"][0] for _ in range(studies))
    return float(np.mean([pair.verdict == "a_better" for pair in pairs]))


def power_at_stated_size(generator, world, name, events, studies, margin=None):
    """Run a pilot, then a study of the size that it states, from a population just like the pilot.

    Pilots that ask for over five times their size are passed over, to save time.
    """
    margins, outcomes = margin and {name: margin}, []
    while len(outcomes) < studies:
        pilot = world.draw(generator, events, (1.0, 1.0) if margin else (1.2, 1.0))
        (first,) = world.compare(pilot, True, margins)[name]
        size = first.n_for_margin if margin else first.n_needed
        if size is None or size > 5 * first.figure.n:
            continue
        for _ in range(10):
            (pair,) = world.compare(pilot.redrawn(generator, size), True, margins)[name]
            won = pair.winner and pair.winner.label == first.leader.label
            outcomes.append(bool(pair.within_margin if margin else won))
    return float(np.mean(outcomes))


def power_at_detectable(generator, events, studies):
    """How often two AUROCs are told apart that differ by what equal arms call detectable."""
    world = WORLDS["mortality"]

    def pair(gap):
        skills = skill_for(0.75 + np.array([gap, -gap]) / 2)
        return world.compare(mortality(generator, events, skills))["auroc"][0]

    gap = np.median([pair(0).detectable for _ in range(studies // 5)])
    return float(np.mean([pair(gap).verdict == "a_better" for _ in range(studies)]))


def allowed(studies, low=0.0, high=1.0):
    """The range of shares that a true rate from `low` to `high` gives 999 times in 1,000."""
    return stats.binom.ppf([0.001, 0.999], studies, [low, high]) / studies


def delong(labels, first, second):
    """DeLong's two-sided p-value for two correlated AUROCs, from the table of all pairs."""
    wins = [np.sign(x[labels == 1, None] - x[labels == 0]) / 2 for x in (first, second)]
    gaps = wins[0] - wins[1]
    variance = sum(x.var(ddof=1) / len(x) for x in (gaps.mean(axis=0), gaps.mean(axis=1)))
    return 2 * stats.norm.sf(abs(gaps.mean()) / np.sqrt(variance))


def mcnemar(first, second):
    """McNemar's chi-squared p-value."""
    wins, losses = (first > second).sum(), (first < second).sum()
    return stats.chi2.sf((wins - losses) ** 2 / (wins + losses), 1)


def classic_p_values(generator, events, studies, replicates=10_000):
    """Our p-values beside DeLong's and McNemar's, as an array of shape (studies, 2) for each."""
    found = {"DeLong": [], "McNemar": []}
    for _ in range(studies):
        study = mortality(generator, events, (1.1, 1.0))
        (pair,) = compared("icu_mortality", study.arms(), replicates)["auroc"]
        a, b = study.columns
        found["DeLong"].append((pair.p, delong(a["label"], a["prediction"], b["prediction"])))
        study = questions(generator, events, (1.05, 1.0))
        (pair,) = compared("clinicbench_medqa", study.arms(), replicates)["accuracy"]
        found["McNemar"].append((pair.p, mcnemar(*(x["correct"] for x in study.columns))))
    return {name: np.array(pairs) for name, pairs in found.items()}
