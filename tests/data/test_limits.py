"""The limits of docs/own-data.md, at their real values."""

import gzip
import io
import json
import random
import tarfile
import tracemalloc
import zipfile

import openpyxl
import polars as pl
import pytest
from support.server import serve

from inspect_clinical import ClinicalError
from inspect_clinical.data.download import download
from inspect_clinical.data.fetch import fetch
from inspect_clinical.data.sources import File
from inspect_clinical.data.tables import _limits, open_bytes, read_table
from inspect_clinical.data.tables._limits import MAX_COLUMNS, MAX_FIELD, MAX_LINE

NAMES = ["id", "findings"]
RATIO = "unpacks to over 100 times its size"


def bomb(start, filler=b"1,a\n"):
    """About 10 MB that unpack to 10 GB."""
    return gzip.compress(start) + gzip.compress(filler * (10**7 // len(filler))) * 1000


def tar_bomb():
    member = tarfile.TarInfo("1.txt")
    member.size = 8 * 10**9
    return bomb(member.tobuf(), b"\0")


def workbook(path, change=lambda xml: [xml], **cells):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    book.active.append(["1", "Clear."])
    for place, value in cells.items():
        book.active[place] = value
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            with new.open(name, "w") as part:
                part.writelines(change(old.read(name)) if "sheet1" in name else [old.read(name)])
    return path


@pytest.mark.parametrize(
    "start", [b"id,findings\n", b"\xef\xbb\xbf[{", b"PAR1", b"PK\x03\x04"], ids=repr
)
def test_a_gzip_bomb_is_refused_long_before_its_end(tmp_path, start):
    (path := tmp_path / "a.gz").write_bytes(bomb(start))
    tracemalloc.start()
    try:
        with pytest.raises(ClinicalError, match=rf"a\.gz {RATIO}"):
            read_table(path, NAMES)
        assert tracemalloc.get_traced_memory()[1] < 3 * _limits.ALWAYS_UNPACKED
    finally:
        tracemalloc.stop()


def test_an_ordinary_gzip_may_be_of_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(_limits, "ALWAYS_UNPACKED", 1000)
    draw = random.Random(0)
    content = "".join(f"{n // 500},Heart rate,{draw.randint(60, 99)}\n" for n in range(200_000))
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(content.encode(), 6))
    with open_bytes(path) as handle:
        assert handle.read().decode() == content


def test_a_workbook_bomb_is_refused_unread(tmp_path):
    path = workbook(tmp_path / "a.xlsx", lambda xml: [xml, *[b" " * 10**6] * 101])
    with pytest.raises(ClinicalError, match=RATIO):
        read_table(path, NAMES)


def test_a_row_number_beyond_any_sheet_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", lambda xml: [xml.replace(b'r="2"', b'r="9999999999"')])
    with pytest.raises(ClinicalError, match="over 1,048,576 rows"):
        read_table(path, NAMES)


def test_a_stray_cell_in_a_sheets_far_corner_costs_nothing(tmp_path):
    table = read_table(workbook(tmp_path / "a.xlsx", XFD1048576="x"), NAMES)
    assert table.frame.rows() == [("1", "Clear.")]


def test_a_parquet_bomb_is_refused_unread(tmp_path):
    frame = pl.DataFrame({"findings": [f"{n}".ljust(10**6) for n in range(101)]})
    frame.write_parquet(tmp_path / "a.parquet", statistics=False)
    with pytest.raises(ClinicalError, match=RATIO):
        read_table(tmp_path / "a.parquet", NAMES)


def test_a_downloaded_tar_bomb_is_not_kept(tmp_path):
    body = tar_bomb()
    with serve(lambda handler: handler.send(200, body)) as address:
        file = File("set-a.tar.gz", address, records=1)
        with pytest.raises(ClinicalError, match="nothing was kept"):
            download(file, tmp_path / file.name)
    assert not (tmp_path / file.name).exists()


def test_a_tar_bomb_in_place_of_weights_is_not_unpacked(tmp_path, monkeypatch):
    (packed := tmp_path / "radgraph-xl.tar.gz").write_bytes(tar_bomb())
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *args, **options: packed)
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    with pytest.raises(ClinicalError, match=RATIO):
        fetch("radgraph", tmp_path / "site")
    assert not list(tmp_path.rglob("1.txt"))


@pytest.mark.parametrize(
    ("writer", "place"),
    [("write_csv", "line 3"), ("write_ndjson", "record 2"), ("write_parquet", "row 2")],
)
def test_a_field_may_reach_its_limit_and_not_pass_it(tmp_path, writer, place):
    def read(length):
        frame = pl.DataFrame({"id": ["1", "2"], "findings": ["Clear.", "é" * length]})
        getattr(frame, writer)(tmp_path / "table")
        return read_table(tmp_path / "table", NAMES)

    assert len(read(MAX_FIELD).frame["findings"][1]) == MAX_FIELD
    with pytest.raises(ClinicalError, match=f"{place}: a field is longer than 10,000,000"):
        read(MAX_FIELD + 1)


@pytest.mark.parametrize("rows", [0, 40])
def test_a_line_without_end_is_refused(tmp_path, rows):
    (path := tmp_path / "a.csv").write_text("id,findings\n" + "1,a\n" * rows + "x," * MAX_LINE)
    with pytest.raises(ClinicalError, match=f"line {rows + 2}: the line is longer than 20,000,000"):
        read_table(path, NAMES)


def test_records_that_share_no_names_are_refused(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps([{n: 1} for n in range(MAX_COLUMNS + 1)]))
    with pytest.raises(ClinicalError, match="over 16,384 columns"):
        read_table(path, NAMES)
