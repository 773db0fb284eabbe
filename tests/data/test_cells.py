from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_clinical import ClinicalError
from inspect_clinical.data.cells import Cells, flags
from inspect_clinical.data.tables import Table

WHEN = datetime(2024, 3, 5, 14, 30)


def table(*cells, **others):
    places = pl.Series(range(2, len(cells) + 2))
    return Table(Path("t.csv"), pl.DataFrame({"x": cells, **others}), places, "line")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            [" 7 ", "+1.5", ".5", "120.", "1E2", "−3", "７", "1.234"],
            [7, 1.5, 0.5, 120, 100, -3, 7, 1.234],
        ),
        (["7,4", "1,234", "1.234", "1.234,5", "1,5e-3"], [7.4, 1.234, 1234, 1234.5, 0.0015]),
        (["7.4", "1,234", "1,234,567", "12,34,567.5"], [7.4, 1234, 1234567, 1234567.5]),
        (["0,125", "7,350"], [0.125, 7.35]),
        (["1 234,5", "1\u202f234", "1'234.5"], [1234.5, 1234, 1234.5]),
        (["7,4", "7.4", "3.5-"], [7.4, 7.4, -3.5]),
        (["", "NA", "null", "\\N"], [None] * 4),
    ],
)
def test_numbers(cells, expected):
    assert Cells().numbers(table(*cells), "x").to_list() == expected


@pytest.mark.parametrize("cell", ["80 bpm", "inf", "1e999", "1,2,3", "1.2.3", ">500", "1 2", "5%"])
def test_what_is_not_a_number(cell):
    assert Cells().numbers(table("1", cell), "x", lenient=True).to_list() == [1, None]
    with pytest.raises(ClinicalError, match=r"t\.csv, line 3: x is not a number"):
        Cells().numbers(table("1", cell), "x")


@pytest.mark.parametrize("cells", [["1", "1,234"], ["7,4", "1,234", "7.4"]])
def test_an_ambiguous_number_needs_the_option(cells):
    with pytest.raises(ClinicalError, match=r"line 3.*--decimal"):
        Cells().numbers(table(*cells), "x", lenient=True)
    assert Cells("point").numbers(table(*cells), "x")[1] == 1234
    assert Cells("comma").numbers(table(*cells), "x")[1] == 1.234


def test_another_column_can_settle_a_decimal_but_not_a_thousand():
    cells = Cells()
    cells.learn(table("1", y=["7,4"]), numbers=["y"])
    assert cells.numbers(table("1,250"), "x").item() == 1.25
    with pytest.raises(ClinicalError, match="--decimal"):
        cells.numbers(table("1.250"), "x")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,")
)
def test_numbers_survive_either_decimal_mark(numbers, mark):
    cells = [repr(number).replace(".", mark) for number in [0.5, *numbers]]
    assert Cells().numbers(table(*cells), "x").to_list()[1:] == numbers


def test_flags():
    cells = ["1", "1.0", "1,00", "True", " YES ", "t", "0", "0.0", "FALSE", "n"]
    assert flags(table(*cells), "x").to_list() == [1] * 6 + [0] * 4


@pytest.mark.parametrize("cell", ["", "NA", "2", "-1", "0.5", "10", "unknown"])
def test_what_is_not_a_flag(cell):
    with pytest.raises(ClinicalError, match="line 3: x is blank or is not a flag"):
        flags(table("1", cell), "x")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-05 14:30",
        "2024-03-05T14:30:00.000",
        "2024/3/5 2:30 pm",
        "05.03.2024 14:30",
        "5 March 2024, 14:30",
        "Tue, Mar 5th, 2024 at 2:30\u202fP.M.",
        "05-Mar-24 14:30",
        "05MAR2024:14:30:00",
        "20240305T1430",
        "20240305143000",
    ],
)
def test_spellings_of_one_time(cell):
    assert Cells().times(table(cell, ""), "x").to_list() == [WHEN, None]


def test_midnight():
    found = Cells().times(table("2024-03-05", "2024-03-05 12:00 AM", "2024-03-04 24:00"), "x")
    assert set(found) == {datetime(2024, 3, 5)}


@pytest.mark.slow
@given(
    st.datetimes(datetime(1800, 1, 1), datetime(2300, 1, 1)),
    st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters))),
)
def test_offsets_become_utc(when, zone):
    when = when.replace(tzinfo=zone)
    found = Cells().times(table(when.isoformat(), "2024-03-05 14:30Z"), "x")
    assert found.to_list() == [when, WHEN.replace(tzinfo=UTC)]


def test_day_and_month_are_never_guessed():
    assert Cells().times(table("05/03/2024 14:30", "25/03/2024"), "x")[0] == WHEN
    assert Cells().times(table("3/5/24 14:30", "3/25/24"), "x")[0] == WHEN
    assert Cells(date_order="mdy").times(table("03/05/2024 14:30"), "x")[0] == WHEN
    for others in ([], ["25/03/2024", "03/25/2024"]):
        with pytest.raises(ClinicalError, match=r"line 2.*--date-order"):
            Cells().times(table("05/03/2024", *others), "x")


@pytest.mark.parametrize(
    "cell",
    ["2023-02-29", "2024-03-05 25:00", "2024-03-05 14:60", "2024-03-05 14:30 PM", "45356.6",
     "14:30", "0001-01-01", "5 Foo 2024", "2024-03-05 14:30 CST"],
)  # fmt: skip
def test_an_impossible_time(cell):
    with pytest.raises(ClinicalError, match="line 2: x is not a possible time"):
        Cells().times(table(cell), "x")
