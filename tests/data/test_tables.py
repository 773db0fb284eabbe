import csv
import gzip
import io
import json
import subprocess
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_clinical import ClinicalError
from inspect_clinical.data.cells import Cells
from inspect_clinical.data.decoding import open_text
from inspect_clinical.data.tables import is_frame, read_table

NAMES = ["id", "findings", "impression"]
ROWS = [["007", 'A 5" line, é;\nnext', "None"], ["008", "NA", "null"]]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def delimited(header=NAMES, rows=ROWS, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows])
    return buffer.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet():
    pl.DataFrame(RECORDS).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "plain.csv": delimited(),
    "tabs.tsv": delimited(delimiter="\t"),
    "semicolons.csv": delimited(delimiter=";"),
    "pipes.txt": delimited(delimiter="|", quoting=csv.QUOTE_ALL),
    "sep-line.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "old-mac.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "mac-accents.csv": delimited().replace("é", "e\u0301"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "utf16-bare.csv": delimited().encode("utf-16-le"),
    "utf32.csv": delimited().encode("utf-32"),
    "header-case.csv": delimited([" ID", "Findings ", "IMPRESSION"]),
    "title.csv": "Findings\n\nExported,today\n" + delimited(),
    "empty-rows.csv": delimited(rows=[ROWS[0], [], ["", "", ""], ROWS[1], [" "]]),
    "footer.csv": delimited() + "\n(2 rows affected)\n",
    "trailing-separator.csv": delimited(rows=[[*row, ""] for row in ROWS]),
    "zipped.csv.gz": gzip.compress(delimited().encode()),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "by-column.json": json.dumps({n: {"0": RECORDS[0][n], "1": RECORDS[1][n]} for n in NAMES}),
    "by-id.json": json.dumps({r["id"]: {n: r[n] for n in NAMES[1:]} for r in RECORDS}),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "old-mac.jsonl": "\r".join(map(json.dumps, RECORDS)),
    "bom.json": json.dumps(RECORDS).encode("utf-8-sig"),
    "lines.json.gz": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "table.parquet": parquet(),
    "table.parquet.gz": gzip.compress(parquet()),
    "book.xlsx": workbook([["Read me"]], [["Title"], [], *[[None, *r] for r in (NAMES, *ROWS)]]),
}

BROKEN = {
    "empty.csv": ("", "no rows"),
    "header-only.csv": ("id,findings\n", "no rows"),
    "short.csv": ("id,findings,impression\n1,a,b\n2,SECRET", "line 3: the row has 2 fields"),
    "long.csv": ("id,findings\n1,SECRET, more\n", "line 2: the row has 3 fields"),
    "open-quote.csv": ('id,findings\n1,"SECRET\n2,b\n', "line 2: a quoted field"),
    "open-quote.tsv": ('id\tfindings\n1\t"SECRET', "line 2: a quoted field"),
    "twice.csv": ("id,findings,Findings\n1,a,b\n", "two columns named findings"),
    "cyrillic.csv": ("id,findings\n1,Пневмония\n".encode("cp1251"), "line 2: this is not UTF-8"),
    "cut.csv.gz": (gzip.compress(delimited().encode())[:-12], "cut short"),
    "empty-utf16.json": ("".encode("utf-16"), "no rows"),
    "cut-utf16.csv": (delimited().encode("utf-16")[:-1], "cut short"),
    "cut.jsonl": ('{"id": 1}\n{"findings": "SECRET', "line 2"),
    "cut.json": ('\n[\n{"id": 1},\n{"findings": "SECRET', "line 4, column 14"),
    "fenced.json": ('```json\n[{"findings": "SECRET"}]\n```', "line 1, column 1"),
    "comment.jsonl": ('{"id": 1}\n\n// SECRET\n{"id": 2}', "line 3, column 1"),
    "mixed.csv": ("id,findings\n1,café\n".encode() + b"2,SECRET caf\xe9\n", "line 3: this is not"),
    "numbers.json": ("[1, 2]", "record 1"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "cut.parquet": (parquet()[:-20], "not a whole Parquet"),
    "cut.xlsx": (workbook([NAMES])[:-50], "not a whole XLSX"),
    "two-sheets.xlsx": (workbook([NAMES, *ROWS], [NAMES, *ROWS]), "2 sheets"),
    "huge.csv": ("id,findings\n1," + "x" * 10_000_001, "longer than 10,000,000"),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_records(tmp_path, name):
    assert list(read_table(saved(tmp_path, name, FORMS[name]), NAMES).records()) == RECORDS


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_and_not_quoted(tmp_path, name):
    content, message = BROKEN[name]
    with pytest.raises(ClinicalError, match=message) as error:
        read_table(saved(tmp_path, name, content), NAMES)
    assert name in str(error.value)
    assert "SECRET" not in str(error.value)


def test_tab_separated_text_may_have_bare_quotes(tmp_path):
    path = saved(tmp_path, "a.tsv", 'id\tfindings\n1\t"Normal" study\n2\t5" line\n')
    assert read_table(path, NAMES).frame["findings"].to_list() == ['"Normal" study', '5" line']


def test_a_mapping_wins_over_a_column_of_our_name(tmp_path):
    path = saved(tmp_path, "a.csv", "findings,Report Body\nwrong,right\n")
    assert read_table(path, NAMES, {"findings": "report body"}).frame["findings"][0] == "right"


def test_a_missing_header_is_not_quoted(tmp_path):
    table = read_table(saved(tmp_path, "a.csv", "Jane Roe,Clear lungs.\nJo Doe,Edema.\n"), NAMES)
    with pytest.raises(ClinicalError, match="in case the header is missing") as error:
        table.require("findings")
    assert "jane" not in str(error.value).lower()


def test_places_count_the_lines_of_the_file(tmp_path):
    table = read_table(saved(tmp_path, "a.csv", FORMS["title.csv"]), NAMES)
    assert table.where(1).endswith("a.csv, line 7")


@given(
    st.lists(st.lists(st.text(' a,;\t"\r\né|'), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_reads_back(tmp_path_factory, cells, separator):
    rows = [[str(number), *row] for number, row in enumerate(cells)]
    path = saved(tmp_path_factory.mktemp("t"), "a.csv", delimited(rows=rows, delimiter=separator))
    assert [list(row) for row in read_table(path, NAMES).frame.rows()] == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text", ["é", "5 ± 1 mm", "50 µg", "°C", "m²", "“stable”", "patient’s", "l’été « opéré\xa0»"]
)
def test_a_tiny_file_is_read_in_each_encoding(tmp_path, capsys, text, encoding):
    content = f"id,findings,impression\n1,{text},Clear lungs.\n2,Edema.,Normal.\n".encode(encoding)
    assert read_table(saved(tmp_path, "a.csv", content), NAMES).frame["findings"][0] == text
    assert ("Windows-1252" in capsys.readouterr().err) == (encoding == "cp1252")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf8_reads_back(tmp_path_factory, text):
    with open_text(saved(tmp_path_factory.mktemp("t"), "a.txt", text)) as handle:
        assert handle.read() == text


def test_ascii_is_not_called_windows_text(tmp_path, capsys):
    read_table(saved(tmp_path, "a.tsv", "id\tfindings\n1\t@DRUG$ or @DRUG$ (@GENE$)\n"), NAMES)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_first_accent_may_come_late(tmp_path, encoding, pack):
    text = "id,findings\n" + "1,Clear lungs.\n" * 50_000 + "2,Given 50 µg\n"
    table = read_table(saved(tmp_path, "a.csv", pack(text.encode(encoding))), NAMES)
    assert table.frame["findings"][-1] == "Given 50 µg"


@pytest.mark.parametrize("shift", range(4))
def test_the_end_of_the_sample_may_fall_inside_a_character(tmp_path, shift):
    text = "x" * shift + "Пневмония 肺炎\n" * 20_000
    with open_text(saved(tmp_path, "a.txt", text)) as handle:
        assert handle.read() == text


@pytest.mark.parametrize(
    ("first", "last", "line"), [("utf-8", "cp1252", 50_002), ("cp1252", "utf-8", 2)]
)
def test_a_late_change_of_encoding_is_refused(tmp_path, first, last, line):
    start = "id,findings\n" + "1,Given 50 µg\n" * 50_000
    path = saved(tmp_path, "a.csv", start.encode(first) + "2,Given 5 µg\n".encode(last))
    with pytest.raises(ClinicalError, match=f"line {line}: this is not UTF-8"):
        read_table(path, NAMES)


def test_unrecognised_utf16_is_not_read_as_utf8(tmp_path):
    content = "id,findings\n1,\x01\x02\x03\x04\x05\x06\n".encode("utf-16-le")
    with pytest.raises(ClinicalError, match="Save it as UTF-8"):
        read_table(saved(tmp_path, "a.csv", content), NAMES)


TYPED = {
    "ID": ["007", "008"],
    "Report Body": ["e\u0301", None],
    "dose": [12.0, float("nan")],
    "count": [None, 3],
    "flag": [True, False],
    "when": [datetime(2024, 3, 1, 8, 30), None],
    "options": [["a", "b"], []],
    "spans": [{"at": [1, 2]}, None],
}
AS_TEXT = [
    ("007", "é", "12", "", "true", "2024-03-01 08:30:00", '["a", "b"]', '{"at": [1, 2]}'),
    ("008", "", "", "3", "false", "", "[]", ""),
]
SOURCES = {
    "parquet": lambda path: path,
    "polars": pl.read_parquet,
    "pandas": lambda path: pd.DataFrame(TYPED),
    "pandas with arrays": pd.read_parquet,
    "pandas with NA": lambda path: pd.DataFrame(TYPED).convert_dtypes(),
    "pandas with Arrow": lambda path: pd.read_parquet(path, dtype_backend="pyarrow"),
    "pandas with an index": lambda path: pd.DataFrame(TYPED).set_index("ID"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_frame_reads_as_its_parquet_file_does(tmp_path, name):
    pl.DataFrame(TYPED).write_parquet(path := tmp_path / "a.parquet")
    source = SOURCES[name](path)
    table = read_table(source, [*NAMES, "options", "spans"], {"findings": "report body"})
    assert table.frame.columns == ["id", "findings", *list(TYPED)[2:]]
    assert table.frame.rows() == AS_TEXT
    assert is_frame(source) == (name != "parquet")


def test_a_pandas_column_may_mix_types_and_keeps_large_ids():
    frame = pd.DataFrame({"id": [2**60 + 1, 2, 3], 7: ["a", np.float64(2), np.True_], "x": 0.5})
    assert read_table(frame, NAMES).frame.rows() == [
        (str(2**60 + 1), "a", "0.5"),
        ("2", "2", "0.5"),
        ("3", "true", "0.5"),
    ]


@pytest.mark.parametrize("library", [pl, pd])
def test_a_frame_is_named_and_not_quoted(library):
    table = read_table(library.DataFrame({"id": ["1", None, "SECRET"]}), NAMES)
    assert table.where(1) == "the data frame, row 3"
    with pytest.raises(ClinicalError, match=r"^the data frame has no column findings") as error:
        table.require("findings")
    assert "SECRET" not in str(error.value)
    with pytest.raises(ClinicalError, match=r"^the data frame has no rows"):
        read_table(library.DataFrame({"id": []}), NAMES)


def test_a_frame_with_two_columns_of_one_name_is_refused():
    with pytest.raises(ClinicalError, match="the data frame has two columns named id"):
        read_table(pd.DataFrame([[1, 2]], columns=["id", "id"]), NAMES)


def test_one_frames_decimal_mark_does_not_settle_anothers():
    cells, first, second = Cells(), pl.DataFrame({"x": ["7,4"]}), pl.DataFrame({"x": ["1,234"]})
    cells.learn(read_table(first), numbers=["x"])
    with pytest.raises(ClinicalError, match="--decimal"):
        cells.numbers(read_table(second), "x")


def test_a_polars_frame_does_not_import_pandas():
    code = (
        "import sys, polars; from inspect_clinical.data.tables import is_frame, read_table;"
        "read_table(polars.DataFrame({'a': [1]})); is_frame('a'); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
