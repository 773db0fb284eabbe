import csv
import gzip
import io
import json

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_clinical import ClinicalError
from inspect_clinical.data.tables import read_table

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
    "cut.jsonl": ('{"id": 1}\n{"findings": "SECRET', "line 2"),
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
