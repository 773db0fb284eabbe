"""A reader who knows how the groups overlap tries to work out what was withheld."""

from dataclasses import replace

import numpy as np
import pytest
from support.sections import accuracy_arm, icu_arm, make_arm, section

from inspect_clinical.comparison.breakdowns import breakdowns
from inspect_clinical.comparison.errors import UNNAMED, error_counts
from inspect_clinical.comparison.summary import summarise
from inspect_clinical.comparison.views import views
from inspect_clinical.scorers.figures import Resampler
from inspect_clinical.scorers.findings import ERRORS
from inspect_clinical.scorers.probability import Probabilities


@pytest.fixture(autouse=True)
def few_replicates(monkeypatch):
    monkeypatch.setattr("inspect_clinical.comparison.breakdowns.GROUP_REPLICATES", 2)


def follows(secret, known):
    """Whether a sum over some patients is a combination of the sums that are known."""
    rank = np.linalg.matrix_rank
    return rank(np.array([*known, secret], dtype=float)) == rank(np.array(known, dtype=float))


def tables(task, arms, restricted=True):
    return {x.by: x for x in breakdowns(section(task, arms, restricted), [])}


def risks(labels, **kinds):
    groups = [{k: x[i] for k, x in kinds.items() if x[i]} for i in range(len(labels))]
    return icu_arm("a", labels, np.linspace(0, 1, len(labels)), groups=groups)


def hospital(generator):
    """Wards lie in sites and sites in regions. A few patients have no known sex, or no ward."""
    sizes = generator.choice([1, 2, 6, 12, 30, 60, 90], generator.integers(2, 9))
    wards = np.arange(len(sizes)).repeat(sizes)
    sites = generator.integers(4, size=len(sizes))[wards]
    kinds = {
        "ward": np.where(generator.random(len(wards)) < 0.003, "", wards.astype(str)),
        "site": sites.astype(str),
        "region": (sites // 2).astype(str),
        "sex": generator.choice(["F", "M", "unknown"], len(wards), p=[0.498, 0.498, 0.004]),
    }
    rates = generator.choice([0, 0.1, 0.4, 0.5], len(sizes))
    return kinds, (generator.random(len(wards)) < rates[wards]).astype(float)


def test_no_small_group_and_no_small_number_of_cases_can_be_worked_out():
    generator, tried, shown = np.random.default_rng(0), 0, 0
    for _ in range(150):
        kinds, labels = hospital(generator)
        arm, everyone = risks(labels, **kinds), np.ones(len(labels), dtype=bool)
        sizes, cases = [everyone], [everyone]
        for kind, table in tables("icu_mortality", [arm]).items():
            for group in table.groups:
                sizes.append(members := kinds[kind] == group.name)
                assert group.figures[0].n == members.sum() > 10
                assert group.cases in ("*", str(int(labels[members].sum())))
                # An undefined AUROC says that none of them died, or all.
                if group.cases != "*" or np.isnan(group.figures[0].value):
                    cases.append(members)
        shown += len(sizes) - 1
        for values in kinds.values():
            small = [values == x for x in np.unique(values) if (values == x).sum() < 11]
            for members in (values == x for x in np.unique(values) if (values != x).any()):
                if members.sum() < 11:
                    tried += 1
                    assert not follows(members, sizes)
                if 0 < labels[members].sum() < 11 and members.sum() < len(labels) / 2:
                    assert not follows(members, cases)
            # Nor may several small groups add up to a few patients who can be counted.
            pool = np.any(small, axis=0)
            assert not (small and pool.sum() < 11 < len(labels) and follows(pool, sizes))
    # Withholding everything would pass too.
    assert tried > 300
    assert shown > 600


def test_the_one_patient_of_unknown_sex():
    sex = ["F"] * 30 + ["M"] * 30 + ["unknown"]
    arm = risks([1, 0] * 30 + [1], sex=sex, age=["old"] * 61)
    found = tables("icu_mortality", [arm])
    assert [(x.name, x.cases) for x in found["age"].groups] == [("old", "31")]
    assert ([x.name for x in found["sex"].groups], found["sex"].withheld) == (["M"], 2)
    assert tables("icu_mortality", [arm], restricted=False)["sex"].withheld == 0


def test_only_the_small_wards_own_site_loses_another():
    wards = ["a1"] * 40 + ["a2"] * 2 + ["b1"] * 24 + ["b2"] * 24
    arm = risks([0, 1] * 45, ward=wards, site=[ward[0] for ward in wards])
    found = tables("icu_mortality", [arm])
    assert [x.name for kind in found for x in found[kind].groups] == ["a", "b", "b1", "b2"]


def test_withheld_groups_are_not_left_with_one_score_between_them():
    groups = [{"site": x} for x in "a" * 2 + "b" * 12 + "c" * 20 + "d" * 40]
    for wrong, shown in ((range(10, 74, 5), ["c", "d"]), (range(20, 74, 5), ["d"])):
        arm = accuracy_arm("x", [n not in wrong for n in range(74)], groups=groups)
        assert [x.name for x in tables("clinicbench_medqa", [arm])["site"].groups] == shown


def test_an_arm_on_fewer_samples_does_not_fill_anothers_gap():
    groups = [{"site": x} for x in "a" * 3 + "b" * 30 + "c" * 11]
    arms = [accuracy_arm(str(n), np.arange(n) % 2, groups=groups) for n in (44, 33)]
    assert tables("clinicbench_medqa", arms)["site"].groups[0].name == "b"
    (only,) = tables("clinicbench_medqa", arms)["site"].groups
    assert [figure and figure.n for figure in only.figures] == [30, None]


def test_no_small_cell_of_a_stay_table_can_be_worked_out():
    generator, shown = np.random.default_rng(1), 0
    for _ in range(40):
        true = generator.choice(5, 200, p=generator.dirichlet([0.5] * 5))
        said = [np.clip(true + generator.integers(-1, 2, 200), 0, 4), true, np.zeros(200)]
        arms = [icu_arm(str(n), 24.0 * true + 1, 24.0 * x + 1) for n, x in enumerate(said)]
        found = views(section("icu_length_of_stay", arms, restricted=True), []).stay_tables
        cells = np.eye(300).reshape(3, 10, 10, 300)
        known = [cells[0].sum(axis=(0, 1))]
        known += [(cells[0] - cells[arm])[line].sum(axis=0) for arm in (1, 2) for line in range(10)]
        texts = np.array([found[arm] for arm in range(3)])
        known += list(cells[texts != "*"])
        basis = np.linalg.pinv(known) @ known
        for arm, line, place in np.ndindex(3, 5, 5):
            size = ((true == line) & (said[arm] == place)).sum()
            assert texts[arm, line, place] in ("*", str(size))
            if 0 < size < 11:
                assert cells[arm, line, place] @ basis @ cells[arm, line, place] < 0.999
            shown += size and texts[arm, line, place] != "*"
    assert shown > 200


def test_a_rare_label_or_phenotype_takes_the_next_rarest_with_it():
    gold = ["a"] * 2 + ["b"] * 12 + ["c"] * 20
    arm = make_arm("x", [{"correct": 1, "gold": [x], "predicted": [x]} for x in gold])
    assert [x.name for x in tables("clinicbench_pubmedqa", [arm])["label"].groups] == ["c"]
    labels = np.array(gold)[:, None] == ["a", "b", "c"]
    arm = icu_arm("x", labels * 1, labels * 0.5)
    answer = Probabilities(phenotypes=["a", "b", "c"])
    made = replace(section("icu_phenotyping", [arm], restricted=True), answer=answer)
    (found,) = breakdowns(made, [summarise(arm, made.answer, Resampler(2))])
    assert ([(x.name, x.cases) for x in found.groups], found.withheld) == ([("c", "20")], 2)


def test_a_rare_error_is_not_left_to_subtraction_from_the_arms_share():
    due = ["edema"] * 2 + ["mass"] * 12 + ["effusion"] * 20
    blank = {"finding_score": 0, "chest": True, "missed_unstated": 0, **dict.fromkeys(ERRORS, ())}
    rows = [blank | {"reference_findings": [x], "missed": [x]} for x in due]
    rows[0]["invented"] = ["fracture"]
    arm = make_arm("x", rows)
    found = error_counts(section("clinicbench_medqa", [arm], restricted=True), arm.rows)
    assert found.references == {"edema": None, "mass": None, "effusion": 20}
    missed = {(name, "missed"): count for name, count in found.references.items()}
    assert found.errors == {**missed, (UNNAMED, "invented"): None}
    found = error_counts(section("clinicbench_medqa", [arm]), arm.rows)
    assert (found.errors["fracture", "invented"], found.references["edema"]) == (1, 2)
