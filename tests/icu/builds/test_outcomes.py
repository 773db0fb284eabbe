"""Deaths, splits and categories in a hospital's own tables."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.icu_sources import as_csv, charted, own_cohort

from inspect_clinical import ClinicalError
from inspect_clinical.icu.build.summary import summary

EVENTS = "stay,hours,variable,value\n" + "".join(f"{x},1,HR,80\n" for x in "abcd")
START, END = "2024-03-01 08:00", "2024-03-03 22:00"


def timed(folder, *deaths, zone="", end=END):
    rows = [
        [x, START + zone, end + zone, int(bool(when)), when]
        for x, when in zip("abcd", deaths, strict=False)
    ]
    header = ["stay", "admitted", "discharged", "mortality", "death_time"]
    return own_cohort(folder, as_csv([header, *rows]), EVENTS)


@pytest.mark.parametrize(
    ("death", "zone"),
    [
        ("2024-03-03 00:00:00", ""),
        ("2024-03-03 12:00 AM", ""),
        ("2024-03-03 23:59:59", ""),
        ("2024-03-03T00:00:00-05:00", "-05:00"),
        ("2024-03-02 19:00:00-05:00", "-05:00"),
    ],
)
def test_dates_padded_to_midnight_are_no_times_of_death(tmp_path, capsys, death, zone):
    cohort = timed(tmp_path, death, death, "", zone=zone)
    assert "decompensation" not in cohort.tasks
    assert cohort.stays["los"].to_list() == [62] * 3
    assert "no time of day but midnight" in capsys.readouterr().err


def test_one_among_real_times_is_left_out(tmp_path, capsys):
    cohort = timed(tmp_path, "2024-03-03 00:00", END, "")
    rows = cohort.samples("decompensation")
    assert set(rows["stay"]) == {"b", "c"}
    assert rows.filter(label=1)["hours"].to_list() == list(range(39, 63))
    assert "1 deaths at midnight" in capsys.readouterr().err


def test_a_death_at_midnight_stands_if_the_stay_ended_then(tmp_path):
    cohort = timed(tmp_path, "2024-03-04 00:00", end="2024-03-04 00:00")
    assert cohort.stays["death"].to_list() == [64]


def test_other_columns_of_midnights_bring_a_notice(tmp_path, capsys):
    stays = "stay,admitted,discharged\n" + "".join(
        f"{x},2024-03-01 00:00,2024-03-04 00:00\n" for x in "abc"
    )
    events = "stay,time,variable,value\n" + "".join(f"{x},2024-03-02 00:00,HR,80\n" for x in "abc")
    own_cohort(tmp_path, stays, events)
    said = capsys.readouterr().err
    assert all(f"every time in {x} is midnight" in said for x in ("admitted", "discharged", "time"))


def test_a_stay_ends_at_the_death(tmp_path, capsys):
    stays = "stay,los_hours,mortality,death_hours\na,36,1,30\nb,60,1,30\nc,60,1,70\nd,60,0,\n"
    cohort = own_cohort(tmp_path, stays, EVENTS)
    left = cohort.samples("length_of_stay")
    assert left.filter(hours=29)["label"].to_list() == [1, 1, 31, 31]
    assert left.filter(stay="b")["hours"].max() == 30
    assert cohort.samples("mortality")["stay"].to_list() == ["c", "d"]
    assert "2 stays are taken to end at the death" in capsys.readouterr().err


def test_a_survivor_cannot_die_within_the_stay(tmp_path):
    with pytest.raises(ClinicalError, match="line 3: the death is within the stay"):
        own_cohort(
            tmp_path, "stay,los_hours,mortality,death_hours\na,60,0,900\nb,60,0,30\n", EVENTS
        )


def test_few_events_bring_a_warning_until_the_share_is_raised(tmp_path):
    stays = "stay,los_hours,mortality\n" + "".join(
        f"{n},50,{int(n % 8 == 0)}\n" for n in range(1600)
    )
    events = "stay,hours,variable,value\n" + "".join(f"{n},1,HR,80\n" for n in range(1600))
    cohort = own_cohort(tmp_path, stays, events)
    rows = cohort.samples("mortality", "test")
    assert len(rows) == 240
    assert f"{rows['label'].sum()} for mortality" in summary(cohort.manifest)
    # Against the spread of the AUROC over simulated test splits of that size.
    draw, labels = np.random.default_rng(0), rows["label"].to_numpy()
    areas = [roc_auc_score(labels, draw.normal(1.19 * labels)) for _ in range(300)]
    said = float(summary(cohort.manifest).partition("±")[2][:4])
    assert said == pytest.approx(1.96 * np.std(areas), abs=0.02)
    larger = own_cohort(tmp_path, stays, events, test_share=0.6)
    assert len(larger.samples("mortality", "test")) == 960
    assert {*rows["stay"]} < {*larger.samples("mortality", "test")["stay"]}
    assert "Warning" not in summary(larger.manifest)


def test_categories_that_differ_in_case_are_one_level(tmp_path):
    stays = "stay,split,los_hours\na,train,9\nb,train,9\nc,train,9\nd,validation,9\n"
    rows = [("a", 1, "sinus"), ("b", 1, "SINUS"), ("c", 1, "af"), ("a", 2, "Af"), ("a", 3, "Sinus")]
    events = as_csv([["stay", "hours", "value", "variable"], *([*row, "Rhythm"] for row in rows)])
    cohort = own_cohort(tmp_path, stays, events)
    (rhythm,) = cohort.variables
    assert ([level.text for level in rhythm.levels], rhythm.normal) == (["Af", "SINUS"], 1)
    assert charted(cohort, "a", "Rhythm") == [(1, 1), (2, 0), (3, 1)]


@pytest.mark.parametrize(
    ("patient", "stay", "credentialed"),
    [("10000032", "39553978", True), ("002-1039", "141765", True), ("10000032", "7", False)],
)
def test_renamed_identifiers_are_known_by_their_form(tmp_path, patient, stay, credentialed):
    stays = f"stay,patient,mortality\n{stay},{patient},1\n"
    cohort = own_cohort(tmp_path, stays, f"stay,hours,variable,value\n{stay},1,HR,80\n")
    assert cohort.origin.credentialed == credentialed
