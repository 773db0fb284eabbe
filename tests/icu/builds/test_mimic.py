import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.icu_sources import as_csv, charted, edit

from inspect_clinical import ClinicalError
from inspect_clinical.icu.build import dump, spill
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.export import export_cohort
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.sources import mimic_iii
from inspect_clinical.icu.verify import verify_cohort

ONE, TWO = "900001_episode1", "900002_episode1"


@pytest.fixture
def build(edge_input, tmp_path):
    return lambda **options: build_cohort(edge_input, tmp_path / "cohort", Options(**options))


def at(cohort, stay, name, hour):
    return [value for hours, value in charted(cohort, stay, name) if hours == pytest.approx(hour)]


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(text.splitlines()))
    return out.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(text.split("\n")[0], text.split("\n")[0].lower(), 1),
        lambda text: "\ufeff" + quoted(text),
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n", "\n\n", 3) + "\n",
        lambda text: "\n".join([text.split("\n")[0], *text.splitlines()[:0:-1]]),
        lambda text: text.replace(",90000101,", ",90000101.0,").replace(",BPM,", ',"a,\n""b",'),
    ],
)
def test_how_the_tables_were_saved_changes_nothing(build, edge_input, save):
    expected = build().origin.fingerprint
    for path in list(edge_input.iterdir()):
        packed = gzip.compress(save(path.read_text()).encode())
        path.with_name(f"{path.name.lower()}.gz").write_bytes(packed)
        path.unlink()
    assert build().origin.fingerprint == expected


def test_small_blocks_and_groups_change_nothing(build, monkeypatch):
    expected = build().manifest
    monkeypatch.setattr(dump, "_BLOCK_BYTES", 1500)
    monkeypatch.setattr(dump, "_BATCH_ROWS", 50)
    monkeypatch.setattr(mimic_iii, "STAYS_IN_GROUP", 2)
    monkeypatch.setattr(spill, "_HELD_ROWS", 100)
    cohort = build()
    assert len(list(cohort.stored_events())) > 4
    found = cohort.manifest
    assert (found.origin, found.skipped) == (expected.origin, expected.skipped)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(st.tuples(*[st.text('ab,"\n', max_size=20)] * 3), min_size=1, max_size=20))
def test_blocks_read_what_the_csv_module_writes(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(dump, "_BLOCK_BYTES", 150)
    # Wider than a cell is long, since a cell that holds a whole row is taken for an open quote.
    (tmp_path / "t.csv").write_text(
        as_csv([[*"abc", *"_" * 21], *([*row, *[""] * 21] for row in rows)])
    )
    batches = dump.stream_csv(tmp_path / "t.csv", ["a", "c"])
    found = [
        (row["a"].decode(), row["c"].decode()) for batch in batches for row in batch.to_pylist()
    ]
    assert found == [(a, c) for a, _, c in rows]


@pytest.mark.parametrize(
    ("row", "fault"), [("1,2,3", "the row has 3"), ("1,1,1,1,211,noon,1,,", "CHARTTIME is not")]
)
def test_blank_lines_and_blocks_do_not_move_a_faults_line(
    build, edge_input, monkeypatch, row, fault
):
    monkeypatch.setattr(dump, "_BLOCK_BYTES", 1500)
    path = edge_input / "CHARTEVENTS.csv"
    text = path.read_text().replace("\n", "\n\n", 3)
    path.write_text(f"{text}{row}\n")
    with pytest.raises(ClinicalError, match=f"line {len(text.splitlines()) + 1}: {fault}"):
        build()


def test_a_byte_that_is_not_utf8_costs_its_cell_alone(build, edge_input, monkeypatch):
    expected = build().origin.fingerprint
    monkeypatch.setattr(dump, "_BLOCK_BYTES", 1500)
    path = edge_input / "CHARTEVENTS.csv"
    path.write_bytes(path.read_bytes().replace(b",BPM,", b",\xb0BPM,"))
    assert build().origin.fingerprint == expected


@pytest.mark.parametrize("ending", ["", "\n", "\n\n\n"])
def test_a_table_with_only_a_header_is_refused(build, edge_input, ending):
    path = edge_input / "LABEVENTS.csv"
    path.write_text(path.read_text().splitlines()[0] + ending)
    with pytest.raises(ClinicalError, match=r"LABEVENTS\.csv.* Copy or download it again"):
        build()


def test_the_references_split_is_used(build):
    splits = dict(build().stays.select("patient", "split").rows())
    assert [splits[f"90000{n}"] for n in (1, 2, 4, 5)] == ["train", "train", "test", "validation"]


def test_unreadable_values_are_counted_and_reach_no_sample(build, edge_input, tmp_path):
    edit(edge_input / "CHARTEVENTS.csv", ",79,BPM", ",irregular,BPM")
    edit(edge_input / "CHARTEVENTS.csv", ",150,", ",heavy,")
    edit(edge_input / "CHARTEVENTS.csv", ",15,points", ",0,points")
    cohort = build()
    assert cohort.manifest.skipped["unreadable"] == {
        "Capillary refill rate": 1,
        "Glascow coma scale total": 1,
        "Glucose": 3,
        "Heart Rate": 1,
        "Oxygen saturation": 2,
        "Weight": 1,
    }
    assert at(cohort, ONE, "Heart Rate", 0.25) == []
    [folder, *_] = export_cohort(cohort, tmp_path / "out")
    assert ",irregular," in (folder / "train" / f"{ONE}_timeseries.csv").read_text()


def test_clean_corrects_the_quirks(build):
    faithful, clean = build(), build(clean=True)
    for stay, name, hour, quirk, corrected in [
        (TWO, "Mean blood pressure", 1, [99], [101]),
        (TWO, "Respiratory rate", 1, [8], [22]),
        (TWO, "Glascow coma scale total", 1, [9], [14]),
        (TWO, "pH", 2, [8], [7.41]),
        (ONE, "Heart Rate", 35.1, [9999], []),
        (ONE, "Systolic blood pressure", 41.1, [-10], []),
        (ONE, "Glucose", 17.1, [0.5], [33]),
        (ONE, "Temperature", 23.1, [37], [37]),
        (ONE, "Fraction inspired oxygen", 7.1, [0.4], [0.4]),
        (ONE, "Fraction inspired oxygen", 8.1, [0.004], [0.4]),
        (ONE, "Glascow coma scale eye opening", 36.1, [0], [1]),
    ]:
        assert at(faithful, stay, name, hour) == quirk
        assert at(clean, stay, name, hour) == corrected
    assert [level.text[0] for level in clean.variables[3].levels] == list("1234")
    assert clean.origin.fingerprint != faithful.origin.fingerprint
    assert clean.manifest.skipped["not blood"] == {"pH": 1}
    with pytest.raises(ClinicalError, match="without --clean"):
        verify_cohort(clean)


@pytest.mark.slow
def test_the_clean_demo_keeps_its_samples_and_is_in_range(demo_cohort, real_data, tmp_path):
    clean = build_cohort("mimic_iii_demo", tmp_path / "clean", Options(clean=True))
    assert clean.samples("mortality").equals(demo_cohort.samples("mortality"))
    assert clean.origin.access == "open"
    acidity = [
        [value for stay in cohort.stays["stay"] for _, value in charted(cohort, stay, "pH")]
        for cohort in (demo_cohort, clean)
    ]
    assert min(acidity[0]) == 4
    assert 6.5 < min(acidity[1]) < max(acidity[1]) < 7.8


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("CHARTEVENTS", "VALUEUOM", "UNIT", "line 1: there is no column VALUEUOM"),
        ("CHARTEVENTS", "01-01 08:15:00,4 S", "02-30 08:15:00,4 S", "line 3: CHARTTIME is not"),
        ("CHARTEVENTS", ",79,BPM,", ",7", "line 2: the row has 7 fields, not 9"),
        ("CHARTEVENTS", ",79,BPM,", ",7,9,BPM,", "line 2: the row has 10 fields"),
        ("CHARTEVENTS", ",79,", ',"79,', "line 2: the row has 7 fields, not 9"),
        ("CHARTEVENTS", ",79,BPM,", ',79,BPM,"', "line 2: a quote is not closed"),
        ("CHARTEVENTS", ",184,", ",1.84,", "line 3: ITEMID is not a number"),
        ("CHARTEVENTS", ",184,", ",1\0\0,", "line 3: ITEMID is not a number"),
        ("LABEVENTS", ",9000021,50820", ",x,50820", "line 3: HADM_ID is not a number"),
        ("ICUSTAYS", "LOS", "DAYS", "has no column LOS"),
        ("ICUSTAYS", "2150-01-03 20:00:00", "2149-01-03 20:00:00", "line 2: the stay ends before"),
        ("ICUSTAYS", "90000201", "90000101", "line 3: this ICUSTAY_ID is on an earlier row"),
        ("ADMISSIONS", "02:00:00,,", "02:00:00,dead,", "line 2: deathtime is not a possible"),
        ("PATIENTS", "2090-01-01 00:00:00", "", "line 2: DOB is blank"),
    ],
)
def test_a_fault_is_named_with_its_place(build, edge_input, tmp_path, table, old, new, message):
    edit(edge_input / f"{table}.csv", old, new)
    with pytest.raises(ClinicalError, match=rf"{table}\.csv,? {message}"):
        build()
    assert not (tmp_path / "cohort").exists()


def test_an_open_quote_cannot_take_in_the_next_row(build, edge_input):
    edit(edge_input / "CHARTEVENTS.csv", ",79,", ',"79,')
    edit(edge_input / "CHARTEVENTS.csv", ",4 Spontaneously,", ',"4 Spontaneously",')
    with pytest.raises(ClinicalError, match="line 2: a quote is not closed"):
        build()


def test_a_table_may_have_no_item_in_use(build, edge_input):
    path = edge_input / "LABEVENTS.csv"
    header = path.read_text().splitlines()[0]
    path.write_text(f"{header}\n1,900001,9000011,1,2150-01-01 09:00:00,7,\n")
    assert at(build(), ONE, "Heart Rate", 0.25) == [79]


def test_a_missing_table_is_named(build, edge_input):
    (edge_input / "LABEVENTS.csv").unlink()
    with pytest.raises(ClinicalError, match=r"has no LABEVENTS\.csv"):
        build()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_table_is_caught(build, edge_input, pack):
    path = edge_input / "CHARTEVENTS.csv"
    path.write_bytes(pack(path.read_bytes())[:-30])
    with pytest.raises(ClinicalError, match=r"CHARTEVENTS\.csv.*cut short"):
        build()


@pytest.mark.slow
def test_a_known_release_cut_at_a_line_end_is_caught(real_data, tmp_path):
    for path in (real_data / "mimic_iii_demo").glob("*.csv*"):
        (tmp_path / path.name).symlink_to(path)
    [labs] = tmp_path.glob("LABEVENTS*")
    content = gzip.decompress(labs.read_bytes()) if labs.suffix == ".gz" else labs.read_bytes()
    labs.unlink()
    (tmp_path / "LABEVENTS.csv").write_bytes(b"".join(content.splitlines(True)[:50_001]))
    with pytest.raises(ClinicalError, match=r"LABEVENTS\.csv ends after 50,000 rows.*--partial"):
        build_cohort(tmp_path, tmp_path / "cohort")
    cohort = build_cohort(tmp_path, tmp_path / "cohort", Options(partial=True))
    assert cohort.origin.credentialed  # It has lost a stay, so it is not known to be the demo.
    assert "differs" in str(verify_cohort(cohort)[0])
