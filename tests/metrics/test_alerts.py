import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from inspect_clinical.metrics import bootstrap
from inspect_clinical.metrics.alerts import Target, Timeline, alerts, threshold_for


@pytest.mark.parametrize("seed", range(40))
def test_a_threshold_is_the_best_of_all_that_meet_its_target(seed):
    generator = np.random.default_rng(seed)
    size, share = generator.integers(20, 200), generator.choice([0.05, 0.1, 0.3, 0.8, 1])
    scores = generator.random(size).round(generator.integers(1, 4))
    labels = np.append(1, generator.random(size - 1) < scores[1:] / 2)
    scores[generator.random(size) < generator.choice([0, 0.3])] = -np.inf
    usable = np.unique(scores[np.isfinite(scores)])
    within = [x for x in usable if round((scores >= x).mean(), 9) <= share]
    enough = [x for x in usable if round(recall_score(labels, scores >= x), 9) >= share]
    assert threshold_for(Target("budget", share), labels, scores) == min(within, default=None)
    found = threshold_for(Target("wanted_sensitivity", share), labels, scores)
    assert found == max(enough, default=None)


def test_figures_by_sample_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    labels, alerted = (generator.random(500) < 0.2).astype(float), generator.random(500) < 0.3
    found = bootstrap.estimate(alerts(labels, alerted, np.arange(500), 500, None), 500)
    ppv = precision_score(labels, alerted)
    expected = [alerted.mean(), recall_score(labels, alerted), ppv, 1 / ppv]
    assert list(found.values()) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_figures_by_stay_agree_with_walking_through_each_stay(seed):
    generator, rows = np.random.default_rng(seed), []
    raised, warnings, deaths = 0, [], 0
    for stay in range(40):
        end = generator.integers(6, 90)
        # In the unit, or within a day of leaving it. The labels cannot place an early one of those.
        death = end + 0.5 + (generator.integers(20) if end > 30 else 0)
        death = death if generator.random() < 0.4 else np.inf
        deaths, before, warning = deaths + (death < np.inf), False, None
        for hour in range(5, end + 1):
            now = generator.random() < (0.6 if before else 0.04)
            raised += now and not before
            if now and death - hour < 24 and warning is None:
                warnings.append(warning := death - hour)
            rows.append((stay, hour, death - hour < 24, before := now))
    stays, hours, labels, alerted = generator.permutation(np.array(rows)).T
    labels, alerted, days = labels.astype(float), alerted.astype(bool), len(rows) / 24
    timeline = Timeline.of(labels, stays, hours.astype(float), 24)
    found = bootstrap.estimate(alerts(labels, alerted, stays // 2, 20, timeline), 20)
    expected = {
        "alerts_per_100_patient_days": 100 * raised / days,
        "alert_hours_per_100_patient_days": 100 * alerted.sum() / days,
        "deaths_caught": len(warnings) / deaths,
        "alerts_per_death_caught": raised / len(warnings),
        "hours_of_warning": np.mean(warnings),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
