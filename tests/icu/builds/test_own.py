import polars as pl
import pytest
from support.icu_sources import as_csv, charted, own_cohort

from inspect_clinical import ClinicalError
from inspect_clinical.data import tables as reader
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.export import export_cohort
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.terms import TASKS

STAYS = """stay,patient,split,age,sex,admitted,discharged,mortality,death_time,phenotype_sepsis
007,p1,train,61,F,2024-03-01 08:00,2024-03-03 10:00,0,,1
8,p2,val,>89,male,2024-03-02 08:00,2024-03-02 14:30,no,,0
9,p3,test,300,,2024-03-13 08:00,2024-03-15 10:00,True,2024-03-15 10:00,1.0
"""
EVENTS = """stay,time,variable,value,unit
007,2024-03-01 08:30,Heart rate,80,/min
007,2024-03-01 09:00,Eyes,4 Spontaneously,
8,2024-03-02 09:00,heart rate ,71.5,/min
9,2024-03-13 08:00,Heart rate,120,
9,2024-03-13 10:00,Heart rate,error,/min
9,2024-03-13 10:00,Eyes,2 To pain,
9,2024-03-13 11:00,Eyes,,
9,2024-03-16 10:00,Heart rate,0,/min
7,2024-03-13 10:00,Heart rate,60,/min
"""


def test_two_tables_give_all_four_tasks(tmp_path):
    cohort = own_cohort(tmp_path, STAYS, EVENTS)
    assert cohort.tasks == TASKS
    assert (cohort.origin.name, cohort.origin.access) == ("own", "restricted")
    assert cohort.stays["stay", "split", "age", "sex", "los"].rows() == [
        ("007", "train", 61, "F", 50),
        ("8", "validation", 90, "M", 6.5),
        ("9", "test", 90, None, 50),
    ]
    assert cohort.samples("mortality")["id", "label"].rows() == [("007", 0), ("9", 1)]
    assert cohort.samples("decompensation").filter(label=1)["hours"].to_list() == [*range(27, 51)]
    eyes, heart = cohort.variables
    assert [(level.text[2:], level.number) for level in eyes.levels] == [
        ("To pain", 2),
        ("Spontaneously", 4),
    ]
    assert (heart.name, heart.unit, heart.normal) == ("Heart rate", "/min", 80)
    assert charted(cohort, "8", "Heart rate") == [(1, 71.5)]
    assert cohort.manifest.skipped == {
        "blank": {"Eyes": 1},
        "of no listed stay": {"Heart rate": 1},
        "outside the stay": {"Heart rate": 1},
        "unreadable": {"Heart rate": 1},
    }


def test_order_format_names_and_batches_change_nothing(tmp_path, monkeypatch):
    expected = own_cohort(tmp_path, STAYS, EVENTS).origin.fingerprint
    monkeypatch.setattr(reader, "_BATCH_ROWS", 2)
    stays, events = (pl.read_csv(t.encode(), infer_schema=False).reverse() for t in (STAYS, EVENTS))
    stays = stays.rename({"stay": "Fall", "patient": "Patient ID", "phenotype_sepsis": "Septic?"})
    stays.write_parquet(tmp_path / "a.parquet")
    events.rename({"stay": "FallNr"}).with_columns(
        pl.col("time").str.replace(r"(\d+)-(\d+)-(\d+)", "$3/$2/$1"),
        pl.col("value").str.replace(".", ",", literal=True),
    ).write_csv(tmp_path / "b.csv", separator=";")
    names = {"stay": "Fall", "events.stay": "FallNr", "phenotype_sepsis": "Septic?"}
    options = Options(events=tmp_path / "b.csv", columns=names)
    cohort = build_cohort(tmp_path / "a.parquet", tmp_path / "other", options)
    assert cohort.origin.fingerprint == expected


def test_the_seeded_split_is_by_patient(tmp_path):
    stays = [["stay", "patient", "mortality"], *([n, n // 2, n % 2] for n in range(200))]
    events = as_csv([["stay", "hours", "variable", "value"], *([n, 1, "a", n] for n in range(200))])

    def split(rows, seed):
        return own_cohort(tmp_path, as_csv(rows), events, seed=seed).stays["patient", "split"]

    first = split(stays, 0)
    assert dict(first.unique()["split"].value_counts().rows()) == {
        "train": 72,
        "validation": 13,
        "test": 15,
    }
    assert first.equals(split([stays[0], *stays[:0:-1]], 0))
    assert not first.equals(split(stays, 1))


@pytest.mark.parametrize(
    ("columns", "row", "tasks"),
    [
        ("mortality", "1", TASKS[:1]),
        ("los_days", "2.5", ("length_of_stay",)),
        ("los_hours,mortality", "60,1", ("mortality", "length_of_stay")),
        ("los_hours,mortality,death_hours", "60,1,70", TASKS[:3]),
        # With no time of death, every hour would wrongly be labelled 0.
        ("los_hours,mortality,death_hours", "60,1,", ("mortality", "length_of_stay")),
        ("los_hours,mortality,death_time", "60,1,2024-03-01", ("mortality", "length_of_stay")),
    ],
)
def test_the_outcomes_decide_the_tasks(tmp_path, columns, row, tasks):
    events = "stay,hours,variable,value\nx,1,a,2\n"
    assert own_cohort(tmp_path, f"stay,{columns}\nx,{row}\n", events).tasks == tasks


def test_free_text_is_left_out_and_reported(tmp_path):
    notes = "".join(f"x,1,Note,seen by doctor {n}\n" for n in range(31))
    cohort = own_cohort(
        tmp_path, "stay,mortality\nx,1\n", f"stay,hours,variable,value\nx,1,a,2\n{notes}"
    )
    assert [variable.name for variable in cohort.variables] == ["a"]
    assert cohort.manifest.skipped == {"text with over 30 spellings": {"Note": 31}}


def test_decorated_numbers_are_reported_and_not_made_into_categories(tmp_path):
    events = "stay,hours,variable,value\nx,1,a,(3.5)\nx,2,a,>500\nx,3,a,7\nx,1,b,2+\n"
    cohort = own_cohort(tmp_path, "stay,mortality\nx,1\n", events)
    assert [len(variable.levels) for variable in cohort.variables] == [0, 1]
    assert cohort.manifest.skipped == {"unreadable": {"a": 2}}


def test_ids_and_names_match_as_a_reader_would_match_them(tmp_path):
    events = 'stay,hours,variable,value\n"1,001",1,HR,70\n1001.0,2,\x1b[1mHR\0,80\n'
    cohort = own_cohort(tmp_path, "stay,mortality\n1001,1\n", events)
    assert charted(cohort, "1001", "HR") == [(1, 70), (2, 80)]


def test_bare_dates_are_refused_only_where_hours_depend_on_them(tmp_path):
    stays = "stay,admitted,discharged,los_days\nx,2024-03-01,2024-03-03,2.5\n"
    cohort = own_cohort(tmp_path, stays, "stay,hours,variable,value\nx,1,a,2\n")
    assert cohort.stays["los"].item() == 60
    with pytest.raises(ClinicalError, match="admitted has dates without a time of day"):
        own_cohort(tmp_path, stays, "stay,time,variable,value\nx,2024-03-01 09:00,a,2\n")


def test_a_bare_date_among_times_of_death_is_not_midnight(tmp_path):
    stays = """stay,admitted,los_hours,mortality,death_time
x,2024-03-01 08:00,60,1,2024-03-03 20:00
y,2024-03-01 08:00,60,1,2024-03-03
z,2024-03-01 08:00,10,1,2024-03-01
"""
    cohort = own_cohort(tmp_path, stays, "stay,hours,variable,value\nx,1,a,2\ny,1,a,2\nz,1,a,2\n")
    assert cohort.stays["death"].to_list() == [60, None, None]
    assert set(cohort.samples("decompensation")["stay"]) == {"x"}
    assert cohort.samples("mortality")["stay"].to_list() == ["x", "y"]


def test_a_bare_date_among_times_of_readings_is_reported(tmp_path, capsys):
    own_cohort(tmp_path, STAYS, EVENTS)
    assert "midnight" not in capsys.readouterr().err
    own_cohort(tmp_path, STAYS, EVENTS + "9,2024-03-15,Lactate,9,\n")
    assert "some dates in time have no time of day" in capsys.readouterr().err


def test_short_years_are_not_taken_for_days(tmp_path):
    def build(dates, **options):
        rows = "".join(f"{n},{date} 08:00,1\n" for n, date in enumerate(dates))
        events = "stay,hours,variable,value\n0,1,a,2\n"
        return own_cohort(tmp_path, f"stay,admitted,mortality\n{rows}", events, **options)

    years_first = ["24-03-01", "24-03-02", "24-04-20"]
    with pytest.raises(ClinicalError, match="seem to start with a year of two digits"):
        build(years_first)
    assert build(years_first, date_order="dmy").tasks == ("mortality",)
    assert build(["24-03-22", "13-03-23", "20-04-24"]).tasks == ("mortality",)


def test_patients_and_splits_are_named_as_in_text_tables(tmp_path):
    expected = own_cohort(tmp_path, STAYS, EVENTS).origin.fingerprint
    stays = STAYS.replace("patient", "MRN").replace(",val,", ",Validate,")
    assert own_cohort(tmp_path, stays, EVENTS).origin.fingerprint == expected


def test_an_id_cannot_lead_an_export_out_of_its_folder(tmp_path):
    events = "stay,hours,variable,value\n../../x,1,a,2\n"
    cohort = own_cohort(tmp_path, "stay,mortality\n../../x,1\n", events)
    [folder] = export_cohort(cohort, tmp_path / "out")
    assert [path.parent for path in tmp_path.rglob("*_timeseries.csv")] == [folder / "train"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",no,", ",,", r"stays\.csv, line 3: mortality is blank"),
        (",no,", ",2,", "line 3: mortality is blank or is not a flag"),
        ("9,p3", "9,p1", "line 4: this patient is in another split"),
        ("9,p3", "8,p3", "line 4: this stay is on an earlier row"),
        ("9,p3", "9,", "line 4: patient is blank"),
        ("9,p3", "9,1.23457E+11", "line 4: a spreadsheet has rounded this patient"),
        (",val,", ",later,", "line 3: the split is not"),
        (",61,", ",old,", "line 2: age is not a number"),
        ("03-02 14:30", "03-01 14:30", "line 3: the stay ends before it begins"),
        ("2024-03-02 14:30", "9999-12-31 00:00", "line 3: the stay lasts over five years"),
        ("03-02 14:30", "02-30 14:30", "line 3: discharged is not a possible time"),
        ("True,2024-03-15", "True,2024-03-11", "line 4: the death is before the admission"),
        (",discharged,", ",los,", "los could be in hours or in days"),
        (",admitted,", ",start,", "has no column admitted.*--columns admitted="),
        (",variable,", ",what,", r"events\.csv has no column variable"),
        ("71.5,/min", "71.5,Hz", r"events\.csv, line 4: Heart rate is in Hz here"),
        ("8,2024-03-02 09:00", "8,", r"events\.csv, line 4: time is blank"),
        ("03-02 09:00", "03-02 09:00Z", "line 2: time has no UTC offset"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(ClinicalError, match=message):
        own_cohort(tmp_path, STAYS.replace(old, new), EVENTS.replace(old, new))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("stay,time,variable,value\n8,2024-03-02,a,1\n", "dates without a time of day"),
        ("stay,time,variable,value\n8,2024-03-02 09:00Z,a,1\n", "only one of time and admitted"),
        ("stay,hours,variable,value\n7,1,a,1\n", "no value for any stay.*leading zeros"),
        ("stay,hours,variable,value\n8,99,a,1\n", "No stay has a reading between"),
    ],
)
def test_events_that_cannot_be_placed_are_refused(tmp_path, events, message):
    with pytest.raises(ClinicalError, match=message):
        own_cohort(tmp_path, STAYS, events)
