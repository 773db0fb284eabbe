"""What `review` chooses, and what its workbook shows and hides."""

import re
import zipfile
from collections import Counter

import openpyxl
import pytest
from support.needs import FIXTURES
from support.runs import run_repsum, scripted

from inspect_clinical.review.cases import Case, Reply, read_pools
from inspect_clinical.review.layout import uniform
from inspect_clinical.review.selection import Entry, choose
from inspect_clinical.review.workbook import write_workbook


@pytest.fixture(scope="module")
def pool(site):
    return read_pools([site.logs])[0]


def films(pool, worst=0, random=0, seed=0):
    return [int(x.case.key[-1][3:]) for x in choose(pool, worst, random, seed, baselines=False)]


def test_the_file_names_no_model_score_patient_or_stratum(workbook):
    with zipfile.ZipFile(workbook) as archive:
        parts = [x for x in archive.namelist() if "theme" not in x]
        text = "".join(archive.read(name).decode() for name in parts)
    assert "pleural effusion" in text
    hidden = r"careful|chatty|mockllm|baseline|rouge|judge|worst|ACC0|MRN0|Sure!|\*\*|hope"
    assert not re.findall(hidden, text, re.IGNORECASE)
    book = openpyxl.load_workbook(workbook)
    assert book.sheetnames == ["Instructions", "Ratings"]
    assert book["Ratings"].max_column == 8
    assert "patient text" in book.properties.description
    (counts,) = book["Ratings"].data_validations.dataValidation
    assert str(counts.sqref) == "F2:F{0} G2:G{0}".format(book["Ratings"].max_row)


def test_every_distinct_summary_of_a_case_is_rated_once(workbook, rows_of):
    rows = rows_of(workbook)
    sizes = Counter(int(re.search(r"\d+", row["Source"])[0]) for row in rows)
    assert len(sizes) == len({row["Case"] for row in rows}) == 26
    assert sizes == {n: 2 if n == 3 or n % 4 == 1 else 1 for n in sizes}
    assert len({row["Code"] for row in rows}) == len(rows)


def test_each_model_supplies_its_own_worst_cases(pool):
    # The chatty model has eight cases that are worse than any of the careful one's.
    for seed in range(3):
        picked = set(films(pool, worst=4, seed=seed))
        assert {3, 5} <= picked
        assert all(n % 4 == 1 for n in picked - {3})


def test_the_random_sample_is_drawn_from_all_cases_and_by_the_seed(pool):
    sample = films(pool, random=8)
    assert sample == films(pool, random=8)
    assert set(sample) != set(films(pool, random=8, seed=1))
    both = choose(pool, 12, 8, 0, baselines=False)
    coded = [
        int(x.case.key[-1][3:])
        for x in both
        if any(reply.code(True) in x.summaries for reply in x.case.replies.values())
    ]
    assert (coded, len(both)) == (sample, 20)
    assert len(films(pool, worst=100, random=8)) == 32


def test_no_order_tells_the_stratum_or_the_model(pool):
    firsts, places = Counter(), []
    for seed in range(40):
        sample = set(films(pool, random=10, seed=seed))
        places += [i for i, n in enumerate(films(pool, 10, 10, seed)) if n in sample]
        twos = [[*x.summaries.values()] for x in choose(pool, 0, 32, seed, baselines=False)]
        firsts[sum("pneumothorax" in x[0] for x in twos)] += 1
    assert 8.5 < sum(places) / len(places) < 10.5
    # Of eight cases, the chatty model leads about four: seldom all or none.
    assert firsts[0] + firsts[8] <= 2
    assert 3.3 < sum(n * times for n, times in firsts.items()) / 40 < 4.7


def test_baselines_are_rated_only_on_request(site, command, rows_of, tmp_path):
    assert "--baselines" in command("review", site.files[2], "--out", tmp_path / "a.xlsx", status=1)
    command("review", site.files[2], "--out", tmp_path / "a.xlsx", "--baselines")
    assert len(rows_of(tmp_path / "a.xlsx")) == 32


def test_only_shared_cases_and_the_first_epoch_are_used(site, command, rows_of, tmp_path):
    seen = set()

    def pilot(n):
        said = "Later epoch." if n in seen else "As ChatGPT, I see no pneumonia."
        seen.add(n)
        return said

    log = site.run(pilot, tmp_path, {"limit": 3, "epochs": 2, "max_samples": 1}, "bleu")
    said = command("review", site.files[0], log, "--out", tmp_path / "a.xlsx", "--random", 1)
    assert "only 3 of 32 cases ran on every model" in said
    assert re.search(r"errors for mockllm/pilot, so .*overlap.*rescore", said)
    summaries = [row["Summary"] for row in rows_of(tmp_path / "a.xlsx")]
    assert (len(summaries), summaries.count("As AI, I see no pneumonia")) == (6, 3)


def test_a_rater_sees_the_whole_summary_that_the_scorers_of_errors_read(command, rows_of, tmp_path):
    replies = iter(['{"summary": "Clear lungs."}', "Hm.\n\nLarge pneumothorax."])
    log = run_repsum(scripted(lambda _: next(replies)), {"limit": 2})
    command("review", log.location, "--out", tmp_path / "a.xlsx")
    shown = {row["Summary"] for row in rows_of(tmp_path / "a.xlsx")}
    assert shown == {"Clear lungs", "Hm\nLarge pneumothorax"}


def test_old_logs_of_several_tasks_can_be_reviewed(command, rows_of, tmp_path):
    logs = FIXTURES / "stored/logs_v1", FIXTURES / "stored/logs_v2/own_summary.eval"
    options = "--out", tmp_path / "a.xlsx", "--baselines", "--random", 1, "--worst", 1
    assert command("review", *logs, *options).count("1 random and 1 worst") == 2
    assert all(row["Source"] and row["Reference"] for row in rows_of(tmp_path / "a.xlsx"))


def test_a_workbook_is_never_replaced(site, workbook, command):
    before = workbook.read_bytes()
    assert "may hold ratings" in command("review", site.logs, "--out", workbook, status=1)
    assert workbook.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.xlsx"], "no scored summaries"),
        (["a.csv"], "ends in .xlsx"),
        (["a.xlsx", "--worst=0", "--random=0"], "no case to rate"),
    ],
)
def test_a_wrong_command_writes_nothing(command, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    log = FIXTURES / "stored/logs_v2/own_choice.eval"
    assert message in command("review", log, "--out", *words, status=1)
    assert not list(tmp_path.iterdir())


def test_texts_stay_texts_and_none_is_cut(rows_of, tmp_path):
    record = "".join(f"Day {n}: stable,\tand eating well.\n" for n in range(1200)) + "x" * 5000
    case = Case(("task",), "patient", record, "Bell\x07 \uffff")
    write_workbook([Entry(case, {"R1-B": '=HYPERLINK("x")'})], path := tmp_path / "a.xlsx")
    (row,) = rows_of(path)
    assert row["Reference"] == "Bell_x0007_ _xFFFF_"
    assert row["Source"].startswith("[Only the start. Read it all on the sheet Long texts: case 1")
    assert "".join(x["In full"] for x in rows_of(path, "Long texts")) == record
    book = openpyxl.load_workbook(path)
    assert book["Ratings"]["E2"].data_type == "s"
    assert all(x.height <= 409 for sheet in book for x in sheet.row_dimensions.values())


@pytest.mark.parametrize(
    "reply",
    [
        "Left effusion, 3*4 cm. Fracture of rib no. 5. Heart's size is normal..",
        "**Impression:**\n1. Left effusion, 3*4 cm\n2. Fracture of rib no. 5. "
        "Heart’s size is normal",
        "Here is a summary:\n\n- Left  effusion, 3*4 cm.\n- *Fracture* of rib no. 5. Heart's size "
        "is normal.\n\nLet me know if you need anything else!",
    ],
)
def test_layout_goes_and_content_stays(reply):
    assert uniform(reply) == "Left effusion, 3*4 cm\nFracture of rib no. 5\nHeart's size is normal"


def test_a_code_depends_on_its_case_and_its_stratum():
    replies = [Reply(Case(("task", name), "", "", ""), "Normal.") for name in "ab"]
    assert len({reply.code(random) for reply in replies for random in (True, False)}) == 4
