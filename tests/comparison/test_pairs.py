from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from support.sections import accuracy_arm, compared, icu_arm, make_arm

from inspect_clinical.metrics.paired import holm
from inspect_clinical.replies.status import Status

QA = "clinicbench_medqa"


def rouge_arm(label, values, **options):
    missing = [index for index, value in enumerate(values) if value is None]
    return make_arm(label, [{"rougeL": value} for value in values], missing, **options)


def equal_accuracy(generator, size, models):
    ease = generator.uniform(0.2, 0.9, size)
    return QA, [accuracy_arm(str(m), generator.random(size) < ease) for m in range(models)]


def equal_rouge(generator, size, models):
    return "mimic_repsum", [rouge_arm(str(m), generator.beta(2, 4, size)) for m in range(models)]


def equal_hourly_risk(generator, size, models):
    """Five hours a patient, with errors that a patient's hours share."""
    patients = np.arange(size).repeat(5)
    labels = (np.arange(size) % 5 == 0).astype(float)[patients]
    noise = [generator.normal(size=size)[patients] for _ in range(models)]
    scores = [stats.norm.cdf(labels + e + 0.2 * generator.normal(size=len(e))) for e in noise]
    arms = [icu_arm(str(m), labels, s, clusters=patients) for m, s in enumerate(scores)]
    return "icu_decompensation", arms


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "size", "models"),
    [
        (equal_accuracy, 10, 2),
        (equal_accuracy, 150, 2),
        (equal_accuracy, 60, 4),
        (equal_rouge, 8, 2),
        (equal_rouge, 80, 3),
        (equal_hourly_risk, 50, 2),
    ],
)
def test_equal_models_are_seldom_told_apart(world, size, models):
    generator, trials, errors = np.random.default_rng(0), 400, 0
    for _ in range(trials):
        headline = next(iter(compared(*world(generator, size, models), replicates=600).values()))
        errors += any(pair.winner for pair in headline)
    # 5%, and two standard errors of 400 trials.
    assert errors / trials <= 0.072


def test_a_difference_of_the_stated_size_is_found_about_four_times_in_five():
    generator = np.random.default_rng(1)

    def trial(shift):
        arms = [
            rouge_arm(n, generator.normal(0.5 + s, 0.1, 100)) for n, s in (("a", shift), ("b", 0))
        ]
        return compared("mimic_repsum", arms, replicates=1000)["rougeL"][0]

    size = np.mean([trial(0).detectable for _ in range(10)])
    assert np.mean([trial(size).verdict == "a_better" for _ in range(200)]) == pytest.approx(
        0.8, abs=0.07
    )
    assert trial(-3 * size).verdict == "b_better"


def test_paired_intervals_agree_with_scipy():
    generator = np.random.default_rng(2)
    labels = (generator.random(300) < 0.3).astype(float)
    shared = generator.normal(size=300)
    a, b = (stats.norm.cdf(k * labels + shared + generator.normal(size=300)) for k in (1.5, 1.0))
    found = compared("icu_mortality", [icu_arm("a", labels, a), icu_arm("b", labels, b)])

    def auroc(y, x, axis):
        cases = y.sum(axis)
        ranks = (stats.rankdata(x, axis=axis) * y).sum(axis)
        return (ranks - cases * (cases + 1) / 2) / cases / (300 - cases)

    truths = {
        "auroc": lambda y, p, q, axis: auroc(y, p, axis) - auroc(y, q, axis),
        "brier": lambda y, p, q, axis: ((p - y) ** 2 - (q - y) ** 2).mean(axis),
    }
    for name, statistic in truths.items():
        theirs = stats.bootstrap((labels, a, b), statistic, paired=True, method="percentile", rng=0)
        ours = found[name][0].figure
        tolerance = 0.12 * theirs.standard_error
        assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=tolerance)
    expected = roc_auc_score(labels, a) - roc_auc_score(labels, b)
    assert found["auroc"][0].figure.value == pytest.approx(expected)
    assert "auprc" not in found


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_many_models_on_an_hourly_task_can_still_be_told_apart():
    labels = np.arange(100.0)
    arms = [icu_arm(str(m), labels, labels + 10 * m) for m in range(9)]
    pairs = compared("icu_length_of_stay", arms, replicates=200)["mae"]
    assert [pair.verdict for pair in pairs] == ["a_better"] * 36
    assert all(pair.figure.value < 0 < pair.p_holm for pair in pairs)


def test_identical_models_and_a_handful_of_wins_get_no_verdict():
    base = [1] * 500 + [0] * 500
    for other in (base, [1] * 505 + [0] * 495):
        (pair,) = compared(QA, [accuracy_arm("a", base), accuracy_arm("b", other)])["accuracy"]
        assert pair.verdict == "cannot_tell"


def test_a_summariser_cannot_win_by_skipping_hard_reports():
    arms = [
        rouge_arm("skips", [0.9] * 30 + [None] * 30),
        rouge_arm("tries", [0.8] * 30 + [0.5] * 30),
    ]
    (pair,) = compared("mimic_repsum", arms)["rougeL"]
    assert (pair.verdict, pair.figure.value) == ("b_better", pytest.approx(0.45 - 0.65))


def test_a_metrics_own_failure_counts_against_no_model():
    failed = make_arm("a", [{"rougeL": value} for value in [0.5] * 20 + [None] * 20])
    (pair,) = compared("mimic_repsum", [failed, rouge_arm("b", [0.5] * 20 + [0.9] * 20)])["rougeL"]
    assert (pair.figure.value, pair.figure.n) == (0, 20)


@pytest.mark.parametrize(("missing", "verdict"), [(2, "a_better"), (120, "cannot_tell")])
@pytest.mark.parametrize("task", ["icu_mortality", "icu_length_of_stay", "icu_phenotyping"])
def test_an_icu_verdict_must_survive_the_winners_missing_answers(task, missing, verdict):
    generator = np.random.default_rng(3)
    shape = (400, 3) if task == "icu_phenotyping" else (400,)
    labels = (generator.random(shape) < 0.5).astype(float)
    good, fair = (
        stats.norm.cdf(k * (labels - 0.5) + generator.normal(size=shape)) for k in (4, 1.5)
    )
    good[:missing] = 0.5
    if task == "icu_length_of_stay":
        labels, good, fair = (100 * values for values in (labels, good, fair))
        fair = (fair + 50) / 2
    arms = [icu_arm("a", labels, good, range(missing)), icu_arm("b", labels, fair)]
    if task == "icu_phenotyping":
        for row in (*arms[0].rows, *arms[1].rows):
            row.stats["filled"] = [row.stats["filled"]] * 3
    (pair,) = next(iter(compared(task, arms, replicates=2000).values()))
    assert (pair.leader.label, pair.p_holm < 0.05, pair.verdict) == ("a", True, verdict)


def test_an_unfinished_run_cannot_win_but_can_lose():
    for unfinished, verdict in (("a", "cannot_tell"), ("b", "a_better")):
        arms = [accuracy_arm(n, [n == "a"] * 50, unfinished=n == unfinished) for n in "ab"]
        assert compared(QA, arms)["accuracy"][0].verdict == verdict


def test_only_shared_samples_are_compared():
    arms = [accuracy_arm("a", [1] * 20), accuracy_arm("b", [1] * 20 + [0] * 80)]
    (pair,) = compared(QA, arms)["accuracy"]
    assert (pair.figure.value, pair.figure.n, pair.verdict) == (0, 20, "cannot_tell")


def test_statistics_of_other_measures_do_not_sharpen_a_verdict():
    a = make_arm("a", [{"rougeL": float(n < 3), "bleu": 0.1} for n in range(40)])
    b = make_arm("b", [{"rougeL": 0.0, "bleu": 0.2}] * 40)
    assert compared("mimic_repsum", [a, b])["rougeL"][0].p == 2 / 2**3


def changed(arm, count, **fields):
    return replace(arm, rows=[replace(x, **fields) for x in arm.rows[:count]] + arm.rows[count:])


@pytest.mark.parametrize("status", [Status.ERRORED, Status.OVERFLOWED, Status.TRUNCATED])
def test_a_server_or_a_cap_decides_no_verdict(status):
    def verdict(correct, status):
        arms = [accuracy_arm("a", [1] * 60), changed(accuracy_arm("b", correct), 20, status=status)]
        return compared(QA, arms)["accuracy"][0]

    equal = [0] * 20 + [1] * 40
    assert verdict(equal, status).verdict == "cannot_tell"
    assert "errored, overflowed or truncated" in verdict(equal, status).note
    assert verdict(equal, Status.UNREADABLE).verdict == "a_better"
    assert verdict([0] * 40 + [1] * 20, status).verdict == "a_better"


@pytest.mark.parametrize("cut", [0, 1])
def test_a_run_with_a_cut_prompt_neither_wins_nor_loses(cut):
    arms = [accuracy_arm("a", [1] * 60), accuracy_arm("b", [0] * 60)]
    arms[cut] = changed(arms[cut], 1, prompt_cut=True)
    (pair,) = compared(QA, arms)["accuracy"]
    assert (pair.verdict, pair.note) == ("cannot_tell", "a server cut the prompts of one of them")
