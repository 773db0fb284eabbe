"""Reading a sheet back as people save it."""

import csv
import io

import openpyxl
import pytest

from inspect_clinical import ClinicalError
from inspect_clinical.review.ratings import read_sheet

HEADER = ["Code", "Summary", "Significant errors", "Minor errors"]
A, B, C = (f"R1-{letter * 12}" for letter in "BCD")


@pytest.fixture
def read(tmp_path):
    def read(*rows, header=HEADER, separator=",", encoding="utf-8"):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([header, *rows])
        (tmp_path / "a.csv").write_bytes(text.getvalue().encode(encoding))
        return read_sheet(tmp_path / "a.csv")

    return read


def counts(sheet):
    return {x.code: (x.significant, x.minor) for x in sheet.ratings}


@pytest.mark.parametrize(
    ("count", "typed"),
    [
        (0, ["0", "none", "None.", "No", "nil", "no errors", "0,00", "FALSE"]),
        (1, ["Yes", "y", "one", "1 error", "TRUE"]),
        (2, ["2 ", "\u00a02", "2.0", "2,0", "'2", "Two", "２", "02"]),
    ],
)
def test_a_count_may_be_typed_in_many_ways(read, count, typed):
    for text in typed:
        sheet = read([A, "x", text, text], separator=";", encoding="utf-8-sig")
        assert counts(sheet) == {A: (count, count)}, text


@pytest.mark.parametrize(
    "typed", ["1-2", "1.5", "-1", "?", "-", "n/a", "2+", "46024", "#REF!", "missed Mr Lee's mass"]
)
def test_anything_else_stops_with_its_place_and_is_not_quoted(read, typed):
    with pytest.raises(ClinicalError, match="line 3: Minor errors is not a number") as caught:
        read([A, "x", 0, 0], [B, "x", 0, typed])
    assert "Lee" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[A, "x", 2, 0], [B, "x", "yes", 0]], "line 3: Significant errors says yes"),
        ([[A, "x", "", 1]], "line 2: Significant errors is blank"),
        ([[A, "x", 1, 0], [A, "x", 2, 0]], "line 3: line 2 has the same code"),
        ([[A, "x", "", ""]], "has no ratings"),
        ([[A.replace("1", "2"), "x", 0, 0]], "Upgrade"),
    ],
)
def test_what_is_ambiguous_stops(read, rows, message):
    with pytest.raises(ClinicalError, match=message):
        read(*rows)


def test_a_blank_is_never_zero(read, capsys):
    sheet = read([A, "x", 1, ""], [B, "x", " ", ""], [A, "x", 1, ""], [C, "x", "", ""])
    assert (counts(sheet), len(sheet.ratings), sheet.unrated) == ({A: (1, None)}, 1, 2)
    assert "If it means no error, write 0" in capsys.readouterr().err


def test_other_raters_columns_are_not_passed_over_in_silence(read, capsys):
    read([A, 0, 1], header=["Code", "Significant errors", "Significant errors (Dr B)"])
    assert "significant_errors_dr_b is not read" in capsys.readouterr().err
    with pytest.raises(ClinicalError, match="no column Significant errors"):
        read([A, 0], header=["Code", "Errors"])


def test_a_rearranged_workbook_gives_the_same_ratings(workbook, tmp_path):
    book = openpyxl.load_workbook(workbook)
    sheet = book["Ratings"]
    expected = {sheet["A2"].value: (2, None), sheet["A4"].value: (0, None)}
    sheet["F2"], sheet["F4"], sheet["A4"] = 2, "none", f" {sheet['A4'].value.lower()}"
    sheet.row_dimensions[2].hidden = True
    sheet.move_range(f"A1:A{sheet.max_row}", cols=10)
    sheet.delete_cols(7)
    sheet.insert_rows(1, 3)
    sheet["B1"], sheet.title = "Rated on Tuesday", "Mine"
    book.create_sheet("Notes", 0).append(["Code", "meaning"])
    book.save(tmp_path / "a.xlsx")
    assert counts(read_sheet(tmp_path / "a.xlsx")) == expected
