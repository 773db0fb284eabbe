"""The rules that MIMIC-IV, eICU and MEDS share, and each one's own, on invented stays."""

import gzip
import math
import shutil
from datetime import datetime

import pytest
from support.databases import WRITERS, Stay, built, ward, write_eicu, write_mimic_iv
from support.icu_sources import charted, contents, edit
from support.icu_ward import icu_command

from inspect_clinical import ClinicalError
from inspect_clinical.icu.build import dump, eicu_events
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.build.summary import summary
from inspect_clinical.icu.export import export_cohort
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.sources import eicu, mimic_iv
from inspect_clinical.icu.terms import CLEAN_VARIABLES, PHENOTYPES, TASKS

pytestmark = pytest.mark.usefixtures("resources")
every_source = pytest.mark.parametrize("source", WRITERS)
dated = pytest.mark.parametrize("source", ["mimic_iv", "meds"])


def series(cohort, name):
    return charted(cohort, cohort.stays["stay"][0], name)


def phenotypes(cohort):
    flags = cohort.samples("phenotyping")["label"]
    return [[name for name, has in zip(PHENOTYPES, row, strict=True) if has] for row in flags]


@every_source
def test_each_gives_the_clean_variables_and_all_tasks_and_is_credentialed(source, tmp_path):
    cohort = built(source, tmp_path, ward())
    assert (cohort.variables, cohort.tasks, cohort.phenotypes) == (
        CLEAN_VARIABLES,
        TASKS,
        PHENOTYPES,
    )
    with pytest.raises(ClinicalError, match="access=open cannot apply"):
        cohort.origin.access_as("open")
    hours = cohort.samples("decompensation").filter(
        patient=cohort.stays.filter(mortality=1, los=53)["patient"][0], label=1
    )["hours"]
    assert (hours.min(), hours.max()) == (30, 53)


@every_source
def test_readings_are_converted_ranged_and_kept_once(source, tmp_path):
    readings = [
        *((60, "oxygen", 40), (120, "oxygen", 0.5), (60, "warmth", 104), (120, "warmth", 36.6)),
        *((60, "saturation", 0.95), (120, "saturation", 104), (60, "glucose", 97.8)),
        *((60, "rate", 99), (60, "rate", 101), (120, "rate", 9999), (180, "rate", "a secret")),
        *((-1, "rate", 1), (0, "rate", 2), (3600, "rate", 3), (3601, "rate", 4), (9, "other", 5)),
    ]
    cohort = built(source, tmp_path, [Stay(1, readings)])
    assert series(cohort, "Fraction inspired oxygen") == [(1, 0.4), (2, 0.5)]
    assert series(cohort, "Temperature") == [(1, 40), (2, 36.6)]
    assert series(cohort, "Oxygen saturation") == [(1, 95), (2, 100)]
    assert series(cohort, "Glucose") == [(1, 97.8)]
    assert series(cohort, "Heart Rate") == [(0, 2), (1, 101), (60, 3)]
    counts = {"out of range": 1, "outside the stay": 2, "unreadable": 1}
    assert cohort.manifest.skipped == {why: {"Heart Rate": n} for why, n in counts.items()}
    assert "secret" not in summary(cohort.manifest)


@every_source
def test_a_coma_total_is_added_only_where_all_three_scores_share_a_time(source, tmp_path):
    readings = [(60, "eyes", 3), (60, "motor", 5), (60, "verbal", 2), (60, "verbal", 4)]
    readings += [(120, "eyes", 4), (120, "motor", 6), (121, "verbal", 5)]
    readings += [(180, "eyes", 4), (180, "motor", 5.5), (180, "verbal", 5)]
    cohort = built(source, tmp_path, [Stay(1, readings)])
    assert series(cohort, "Glascow coma scale total") == [(1, 12)]
    assert cohort.manifest.skipped == {"unreadable": {"Glascow coma scale motor response": 1}}


@dated
def test_mimics_wordings_and_units(source, tmp_path):
    readings = [
        (60, "eyes", "None"),
        (60, "motor", "No response"),
        (60, "verbal", "No Response-ETT"),
    ]
    readings += [(120, "verbal", "No Response"), (60, "refill", "Abnormal >3 Seconds")]
    readings += [(60, "inches", 75), (60, "pounds", 200)]
    cohort = built(source, tmp_path, [Stay(1, readings)])
    window = {v.name: (v, x) for v, x in cohort.window(cohort.stays["stay"][0], 60).series()}
    verbal, said = window["Glascow coma scale verbal response"]
    assert [verbal.levels[level].label for level in said.level] == ["1 intubated", "1 none"]
    assert series(cohort, "Glascow coma scale total") == [(1, 3)]
    assert series(cohort, "Capillary refill rate") == [(1, 1)]
    assert series(cohort, "Height") == [(1, 190)]  # 190.5, to the even number.
    assert series(cohort, "Weight") == [(1, pytest.approx(90.7184))]


@dated
def test_exclusions_in_order(source, tmp_path):
    later = datetime(2150, 3, 3, 22)
    stays = [
        *(
            Stay(1, age=93),
            Stay(2, last_unit="SICU"),
            Stay(3, age=17),
            Stay(4, [(5, "inches", 60)]),
        ),
        *(Stay(5), Stay(6, patient=5, admission=5, begins=later, hours=6)),
        *(Stay(7), Stay(8, patient=7, admission=7, begins=later, hours=6, last_unit="SICU")),
    ]
    cohort = built(source, tmp_path, stays)
    assert list(cohort.manifest.exclusions.values()) == [8, 6, 6, 4, 3, 3, 2]
    assert cohort.stays["patient", "age"].rows() == [("1", 90), ("7", 60)]


@dated
def test_a_returning_patients_readings_go_to_the_stay_that_they_fall_in(source, tmp_path):
    again = Stay(2, [(90, "rate", 120)], patient=1, begins=datetime(2150, 9, 1, 9), death=60)
    cohort = built(source, tmp_path, [Stay(1, [(30, "rate", 80), (9000, "rate", 5)]), again])
    first, second = cohort.stays["stay"]
    assert charted(cohort, first, "Heart Rate") == [(0.5, 80)]
    assert charted(cohort, second, "Heart Rate") == [(1.5, 120)]
    assert cohort.stays["mortality", "death"].rows() == [(0, None), (1, 60)]
    assert cohort.stays["file"][1] == "1_episode2_timeseries.csv"


@dated
def test_a_death_at_midnight_is_a_date_unless_the_stay_ended_then(source, tmp_path, capsys):
    cohort = built(source, tmp_path, [Stay(1, death=64), Stay(2, hours=64, death=64)])
    assert cohort.samples("mortality")["label"].to_list() == [1, 1]
    assert set(cohort.samples("decompensation")["patient"]) == {"2"}
    assert "1 deaths have no time of day" in capsys.readouterr().err


@every_source
def test_codes_match_by_version_and_parent_and_the_rest_are_shown(source, tmp_path):
    stays = [Stay(1, codes=("N1830", "U071")), Stay(2, codes=("4280", "42800")), Stay(3, codes=())]
    cohort = built(source, tmp_path, [*stays, Stay(4, death=60, codes=("U071", "Mrs Jones"))])
    assert phenotypes(cohort) == [[PHENOTYPES[4]], [PHENOTYPES[8]], []]
    assert cohort.manifest.unmatched == {"U071": 2, "(not a code)": 1, "42800": 1}
    assert "in no category, 4: U071 2" in summary(cohort.manifest)
    assert len(cohort.samples("mortality")) == 4


def test_a_code_of_both_versions_goes_by_its_own(tmp_path):
    folder = write_mimic_iv(tmp_path / "iv", [Stay(1, codes=("I4891",))])
    edit(folder / "hosp/diagnoses_icd.csv", "I4891,10", "I4891,9")
    assert phenotypes(build_cohort(folder, tmp_path / "cohort")) == [[]]


@every_source
def test_the_test_share_is_the_users_to_set(source, tmp_path):
    for share, patients in ((0.5, 20), (1, 40)):
        cohort = built(source, tmp_path, ward(), test_share=share)
        assert cohort.manifest.counts["mortality"]["test"].patients == patients


def test_mimic_iv_follows_medfuse_and_draws_the_rest(tmp_path, capsys):
    cohort = built("mimic_iv", tmp_path, ward())
    splits = dict(cohort.stays["patient", "split"].rows())
    assert [splits[x] for x in "123"] == ["train", "test", "validation"]
    assert list(splits.values()).count("test") == 1 + round(37 * 0.15)
    assert "37 patients are not in the source's split" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["version 1.0", "flat", "gzipped"])
def test_mimic_iv_in_other_layouts(tmp_path, layout):
    folder = write_mimic_iv(tmp_path / "iv", ward(6))
    expected = build_cohort(folder, tmp_path / "first").origin
    (folder / "core").mkdir()
    for path in list(folder.glob("*/*.csv")):
        if layout == "gzipped":
            path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()
        elif layout == "flat":
            path.rename(folder / path.name.upper())
        elif path.stem in ("patients", "admissions"):
            path.rename(folder / "core" / path.name)
    assert build_cohort(folder, tmp_path / "second").origin == expected


@pytest.mark.parametrize("source", ["mimic_iv", "eicu"])
def test_batches_and_groups_change_nothing(source, tmp_path, monkeypatch):
    stays = ward(12)
    for stay in stays if source == "eicu" else ():
        stay.readings += [(minute, "monitor", 60 + minute % 50) for minute in range(400, 0, -25)]
    expected = built(source, tmp_path, stays).origin
    monkeypatch.setattr(dump, "_BLOCK_BYTES", 400)
    monkeypatch.setattr(dump, "_BATCH_ROWS", 7)
    monkeypatch.setattr({"eicu": eicu_events, "mimic_iv": mimic_iv}[source], "STAYS_IN_GROUP", 2)
    assert built(source, tmp_path, stays).origin == expected


def test_eicus_monitors_fill_only_the_hours_that_nothing_else_has(tmp_path):
    readings = [(30, "rate", 80), (55, "monitor", 1), (60, "monitor", 2)]
    readings += [
        (65, "monitor", 3),
        (110, "monitor", 4),
        (110, "monitor", 5),
        (115, "monitor", 999),
    ]
    readings += [(130, "rate", "none"), (140, "monitor", 6), (30, "cuff", 120)]
    cohort = built("eicu", tmp_path, [Stay(1, readings)])
    assert series(cohort, "Heart Rate") == [(0.5, 80), (110 / 60, 5), (140 / 60, 6)]
    assert series(cohort, "Systolic blood pressure") == [(0.5, 120)]
    assert series(cohort, "Height") == [(0, 170)]


def test_eicus_spellings(tmp_path):
    readings = [(60, "eyes", "4-->(E4) spontaneous"), (60, "motor", " 6 "), (60, "verbal", 5)]
    readings += [(60, "total", 14), (60, "oxygen", "40%"), (60, "refill", "> 2 seconds")]
    readings += [(120, "refill", "Normal"), (180, "refill", 1), (120, "total", "Unable to score")]
    cohort = built("eicu", tmp_path, [Stay(1, readings, age=95, codes=("427.31", "I48.91"))])
    assert series(cohort, "Glascow coma scale eye opening") == [(1, 4)]
    assert series(cohort, "Glascow coma scale total") == [(1, 14)]
    assert series(cohort, "Fraction inspired oxygen") == [(1, 0.4)]
    assert series(cohort, "Capillary refill rate") == [(1, 1), (2, 0)]
    assert sum(cohort.manifest.skipped["unreadable"].values()) == 2
    assert (cohort.stays["age"][0], phenotypes(cohort)) == (90, [[PHENOTYPES[3]]])


def test_eicus_deaths_hospitals_and_apache(tmp_path):
    stays = [Stay(1, death=60), Stay(2, death=70, last_unit="SICU"), Stay(3), Stay(4, age=17)]
    folder = write_eicu(tmp_path / "eicu", stays)
    rows = "patientunitstayid,apacheversion,predictedhospitalmortality\n"
    rows += "2,IV,0.9\n2,IVa,8.5E-1\n1,IVa,-1\n4,IVa,0.1\n"
    (folder / "apachePatientResult.csv").write_text(rows)
    cohort = load_cohort(folder, groups=["Hospital", "unittype"])
    assert cohort.stays["death"].to_list() == [60, 70, None]
    assert cohort.score("apache_iva").to_list() == [None, 0.85, None]
    assert cohort.groups("2") == {"hospital": "50", "unittype": "SICU"}


@pytest.mark.parametrize(
    ("source", "name", "old", "new"),
    [
        ("mimic_iv", "icu/chartevents.csv", "01 08:30:00", "01T08:30:00Z"),
        ("mimic_iv", "icu/chartevents.csv", ",220045,", ",220045.0,"),
        ("mimic_iv", "icu/icustays.csv", "MICU,MICU", "micu,MICU"),
        ("mimic_iv", "hosp/patients.csv", ",F,", ",f,"),
        ("eicu", "patient.csv", "Female", "FEMALE"),
        ("eicu", "nurseCharting.csv", "Heart Rate,", " Heart\xa0Rate ,"),
        ("eicu", "diagnosis.csv", '9,""', "9,NA"),
    ],
)
def test_other_ways_to_save_a_table_change_nothing(tmp_path, source, name, old, new):
    expected = built(source, tmp_path, [*ward(4), Stay(9, codes=())]).origin
    edit(tmp_path / source / name, old, new)
    assert build_cohort(tmp_path / source, tmp_path / "again").origin == expected


FAULTS = [
    ("mimic_iv", "icu/icustays.csv", "2,2,2,", "2,77,2,", "line 3: this HADM_ID is not in"),
    (
        "mimic_iv",
        "icu/chartevents.csv",
        "2150-03-01 08:30",
        "2150-13-01 08:30",
        "line 2: CHARTTIME",
    ),
    ("mimic_iv", "icu/chartevents.csv", ",220045,", ",220045,,", "line 2: the row has 6 fields"),
    (
        "mimic_iv",
        "icu/chartevents.csv",
        "valuenum",
        "number",
        "line 1: there is no column VALUENUM",
    ),
    (
        "mimic_iv",
        "icu/icustays.csv",
        "2150-03-03 11",
        "2150-02-03 11",
        "line 2: the stay ends before",
    ),
    (
        "mimic_iv",
        "icu/icustays.csv",
        "2150-03-01 08",
        "2150-02-31 08",
        "line 2: intime is not a poss",
    ),
    ("mimic_iv", "icu/icustays.csv", "2,2,2,", "2,2,1,", "line 3: this STAY_ID is on an earlier"),
    ("mimic_iv", "hosp/admissions.csv", "1,1,,0", "1,1,,", "line 2: hospital_expire_flag is blank"),
    ("mimic_iv", "hosp/diagnoses_icd.csv", ",10", ",11", "line 2: ICD_VERSION is not 9 or 10"),
    ("mimic_iv", "hosp/d_labitems.csv", "50820,pH", "50820,pO2", "item 50820 is not ph"),
    ("eicu", "nurseCharting.csv", "1,30,", "1,noon,", "line 2: NURSINGCHARTOFFSET is not a number"),
    ("eicu", "vitalPeriodic.csv", "0,0,", "0,,", "line 2: OBSERVATIONOFFSET is not a number"),
    ("eicu", "patient.csv", "Female,60", "Female,old", "line 2: AGE is not a number"),
    ("eicu", "patient.csv", ",3060,", ",99999999,", "line 2: the stay lasts over five years"),
    ("eicu", "patient.csv", "uniquepid", "person", "has no column UNIQUEPID"),
]


@pytest.mark.parametrize(("source", "name", "old", "new", "said"), FAULTS)
def test_a_fault_names_its_place_and_keeps_the_earlier_cohort(
    tmp_path, source, name, old, new, said
):
    before = contents(built(source, tmp_path, ward(4)).folder)
    edit(tmp_path / source / name, old, new)
    output = icu_command("build", tmp_path / source, tmp_path / "cohort", fails=True)
    assert f"{tmp_path / source / name}" in output
    assert said in output
    assert contents(tmp_path / "cohort") == before
    assert not list(tmp_path.glob(".cohort.part"))


@pytest.mark.parametrize(
    ("source", "name", "title"),
    [("mimic_iv", "hosp/labevents.csv", "MIMIC-IV"), ("eicu", "lab.csv", "eICU")],
)
def test_a_missing_or_cut_table_stops_the_build(tmp_path, monkeypatch, source, name, title):
    folder = WRITERS[source](tmp_path / source, ward(4))
    path, target = folder / name, tmp_path / "cohort"
    release = dump.Release(title, {path.stem: 2})
    monkeypatch.setattr({"eicu": eicu, "mimic_iv": mimic_iv}[source], "_RELEASES", {4: release})
    with pytest.raises(ClinicalError, match=f"ends after 1 rows, but {title} has 2.*--partial"):
        build_cohort(folder, target)
    build_cohort(folder, tmp_path / "partial", Options(partial=True))
    path.write_bytes(gzip.compress(path.read_bytes())[:-12])
    with pytest.raises(ClinicalError, match=f"{path.name}.* cut short"):
        build_cohort(folder, target)
    path.unlink()
    with pytest.raises(ClinicalError, match=f"looks like {title} but has no {name}"):
        build_cohort(folder, target)
    assert not target.exists()


def test_full_eicus_uncertain_counts_only_warn(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(eicu, "_RELEASES", {4: eicu._RELEASES[200_859]})
    assert len(built("eicu", tmp_path, ward(4)).stays) == 4
    assert "lab.csv ends after 1 rows, but eICU has 39,132,531" in capsys.readouterr().err


@every_source
def test_no_stay_left_says_which_step_took_them(source, tmp_path):
    with pytest.raises(ClinicalError, match=r"No stay is left: 1 in .* 0 aged 18 or over"):
        built(source, tmp_path, [Stay(1, age=9)])


@pytest.mark.parametrize("source", ["mimic_iv", "eicu"])
def test_exported_folders_stay_credentialed(source, tmp_path):
    stays = [Stay(n, patient=10_000_000 + n) for n in (1, 2)]
    cohort = built(source, tmp_path, stays)
    export_cohort(cohort, tmp_path / "folders")
    again = build_cohort(tmp_path / "folders", tmp_path / "again")
    assert (again.origin.name, again.origin.credentialed) == (source, True)
    assert math.isclose(again.samples("length_of_stay")["label"].sum(), 2 * sum(range(56)))


def test_a_sites_copy_is_found_by_name(tmp_path, resources):
    with pytest.raises(ClinicalError, match=r"eICU is not on this machine.*data=eicu_demo"):
        load_cohort("eicu")
    shutil.copytree(write_eicu(tmp_path / "eicu", ward(4)), resources / "eicu")
    assert len(load_cohort("eicu").stays) == 4
