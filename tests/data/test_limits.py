"""The limits of docs/own-data.md, at their real values."""

import csv
import gzip

import openpyxl
import polars as pl
import pytest

from inspect_clinical import ClinicalError
from inspect_clinical.data.decoding import open_bytes
from inspect_clinical.data.tables import read_table

NAMES = ["id", "findings"]
MAX_FIELD = 10_000_000


def test_a_gzip_is_streamed_and_tells_how_much_of_the_file_is_read(tmp_path):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b"1,a\n" * 2_500_000) * 30)
    with open_bytes(path) as handle:
        assert handle.read(4) == b"1,a\n"
        assert handle.fileobj.tell() < path.stat().st_size
        assert sum(map(len, iter(lambda: handle.read(1 << 20), b""))) == 300_000_000 - 4
        assert handle.fileobj.tell() == path.stat().st_size


@pytest.mark.slow
def test_a_stray_cell_in_a_sheets_far_corner_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    book.active.append(["1", "Clear."])
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", NAMES).frame.rows() == [("1", "Clear.")]


@pytest.mark.slow
def test_a_csv_field_may_reach_its_limit_and_not_pass_it(tmp_path):
    def read(length):
        frame = pl.DataFrame({"id": ["1", "2"], "findings": ["Clear.", "é" * length]})
        frame.write_csv(tmp_path / "table")
        return read_table(tmp_path / "table", NAMES)

    assert len(read(MAX_FIELD).frame["findings"][1]) == MAX_FIELD
    with pytest.raises(ClinicalError, match="line 3: a field is longer than 10,000,000"):
        read(MAX_FIELD + 1)


def test_reading_leaves_the_csv_modules_limit_as_it_was(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,note\n1," + "x" * 200_000)
    usual = csv.field_size_limit(150_000)
    try:
        assert len(read_table(path).frame["note"][0]) == 200_000
        assert csv.field_size_limit() == 150_000
    finally:
        csv.field_size_limit(usual)
