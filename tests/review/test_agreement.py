"""`agreement` on a site's own ratings, which a script gives here."""

import csv
import re
import shutil

import pytest
from scipy import stats
from support.needs import FIXTURES

from inspect_clinical.comparison.validation import read_validations
from inspect_clinical.metrics.agreement import wilson
from inspect_clinical.review.cases import read_pools
from inspect_clinical.review.selection import choose

STORED = FIXTURES / "stored/review_v1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows(site, workbook, rows_of):
    return [
        row | {"Significant errors": site.errors_in(row["Summary"]), "Minor errors": n % 2}
        for n, row in enumerate(rows_of(workbook))
    ]


@pytest.fixture(scope="module")
def sample(site):
    """The films of the workbook's random sample."""
    return [int(x.case.key[-1][3:]) for x in choose(read_pools([site.logs])[0], 0, 22, 0, False)]


def save(rows, name="rated.csv"):
    with open(name, "w", newline="", encoding="utf-8") as handle:  # noqa: PTH123
        writer = csv.DictWriter(handle, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def results(path):
    with path.open(encoding="utf-8") as handle:
        found = [x for x in csv.DictReader(handle) if x["rating"] == "significant errors"]
    return {(x["subset"], x["scorer"] or x["arm"]): x for x in found if x["statistic"] != "pearson"}


def film(row):
    return int(re.search(r"\d+", row["Source"])[0])


def test_the_scorers_and_the_models_are_unblinded(site, rows, sample, command, tmp_path):
    said = command("agreement", save(rows), site.logs)
    found = results(path := tmp_path / "agreement.csv")
    assert int(found["all", "rougeL"]["n"]) == len(rows)
    drawn = [row for row in rows if film(row) in sample]
    assert int(found["random", "rougeL"]["n"]) == len(drawn) < len(rows)
    assert float(found["random", "judged_errors"]["value"]) == 1
    assert float(found["random", "finding_score"]["value"]) > 0.9
    errors = [row["Significant errors"] for row in drawn]
    expected = stats.kendalltau([1 / (1 + x) for x in errors], [-x for x in errors]).statistic
    (validation,) = read_validations([path])
    assert validation.ratings == "the site's ratings of mimic_repsum"
    assert validation.judge.startswith("mockllm/judge")
    assert (validation.figure.value, validation.figure.n) == (pytest.approx(expected), len(drawn))

    careful, chatty = found["random", "mockllm/careful"], found["random", "mockllm/chatty"]
    assert float(careful["value"]) == len({3, 5} & {*sample}) / 22
    answered = [n for n in sample if n != 28]
    assert float(chatty["value"]) == sum(n % 4 == 1 for n in answered) / len(answered)
    assert (int(chatty["n"]), int(chatty["left_out"])) == (21, 1)
    # Films come two to a patient, so the interval is wider than that of 22 patients.
    assert float(careful["ci_high"]) > wilson(float(careful["value"]), 22)[1]
    assert "Cite the random sample" in said
    assert not re.search(r"effusion|ACC0|MRN0|R1-", said + path.read_text())
    assert str(site.logs.parent) not in path.read_text()


def test_sorted_rows_and_moved_rescored_or_further_logs_change_no_figure(
    site, rows, command, tmp_path
):
    command("agreement", save(rows), site.logs, "--out", "before.csv")
    (moved := tmp_path / "moved").mkdir()
    shutil.copy(site.files[0], moved / "a.eval")
    plain = site.run(site.chatty, tmp_path / "plain", metrics="bleu")
    command("rescore", plain, "--out", moved / "b.eval", "-T", "metrics=rougeL,findings")
    site.run(site.late, moved)
    said = command("agreement", save(rows[::-1]), moved, "--out", "after.csv")
    before, after = results(tmp_path / "before.csv"), results(tmp_path / "after.csv")
    # It has the others' ratings on the normal films alone, where nobody errs.
    assert after.pop(("random", "mockllm/late"))["value"] == ""
    assert "too few of its summaries were rated" in said
    unjudged = [key for key in before if "judged" not in key[1]]
    assert [after[key] for key in unjudged] == [before[key] for key in unjudged]
    assert len(unjudged) == 6


def test_a_later_run_of_a_model_does_not_take_the_ratings(site, rows, command, tmp_path):
    def careful(n):
        return f"Another answer, {n}."

    said = command("agreement", save(rows), site.logs, site.run(careful, tmp_path / "again"))
    found = results(tmp_path / "agreement.csv")
    assert "match no log" not in said
    assert (int(found["all", "rougeL"]["n"]), found["random", "mockllm/careful"]["value"]) == (
        len(rows),
        "",
    )


def test_unrated_and_unknown_rows_are_counted_and_left_out(site, rows, sample, command, tmp_path):
    skipped = next(x for x in rows if "pneumothorax" in x["Summary"] and film(x) in sample)
    skipped |= {"Significant errors": "", "Minor errors": ""}
    strays = [rows[0] | {"Code": code} for code in ("R1-BBBBBBBBBBBB", "Total")]
    said = command("agreement", save(strays + rows), site.logs)
    assert re.search(r"match no log: line 2 and line \d", said)
    assert f"{len(rows) - 1} rows are rated and used, and 1 are blank" in said
    chatty = results(tmp_path / "agreement.csv")["random", "mockllm/chatty"]
    errors = sum(n % 4 == 1 for n in sample)
    assert float(chatty["value"]) == (errors - 1) / 20
    assert float(chatty["ci_high"]) > wilson(errors / 21, 20)[1]


def test_two_raters_are_averaged_and_compared(site, rows, command, tmp_path):
    other = [
        row | {"Significant errors": row["Significant errors"] + (film(row) < 6)} for row in rows
    ]
    command("agreement", save(rows), save(other, "other.csv"), "rated.csv", site.logs)
    found = results(tmp_path / "agreement.csv")
    first, second = ([row["Significant errors"] for row in each] for each in (rows, other))
    mean = [(a + b) / 2 for a, b in zip(first, second, strict=True)]
    for name, against in (("raters 1 and 2", second), ("judged_errors", mean)):
        expected = stats.kendalltau(first, against).statistic
        assert float(found["all", name]["value"]) == pytest.approx(expected)
    assert ("all", "raters 1 and 3") not in found


def test_without_a_random_sample_the_result_says_so(site, rows, sample, command, tmp_path):
    command("agreement", save([row for row in rows if film(row) not in sample]), site.logs)
    found = results(tmp_path / "agreement.csv")
    assert {subset for subset, _ in found} == {"worst"}
    assert found["worst", "judged_score"]["ratings"].endswith("worst cases only")
    assert "under 10" in found["worst", "judged_score"]["note"]


def test_codes_sorted_apart_from_their_summaries_stop(site, rows, command):
    codes = sorted(row["Code"] for row in rows)
    mixed = [row | {"Code": code} for row, code in zip(rows, codes, strict=True)]
    assert "sorted without the others" in command("agreement", save(mixed), site.logs, status=1)
    rows[0]["Summary"] = "A correction."
    assert "is not the one that these logs give, in line 2." in command(
        "agreement", save(rows), site.logs
    )


def test_a_wrong_command_is_refused(site, rows, command):
    sheet, other = save(rows), FIXTURES / "stored/logs_v2/mimic_repsum.eval"
    for words, message in [
        ([sheet], "and then the logs"),
        ([site.logs, sheet], "workbook first"),
        ([sheet, other], "no rated row has a code that matches"),
        ([sheet, site.logs, "--out", sheet], "is not an earlier result"),
        ([sheet, site.logs, "--limit", 3], "are for mts_dialog"),
    ]:
        assert message in command("agreement", *words, status=1)


def test_the_stored_workbook_and_result_still_open(command, tmp_path):
    command("agreement", STORED / "rated.xlsx", STORED / "logs")
    now, then = results(tmp_path / "agreement.csv"), results(STORED / "agreement.csv")
    for key, row in then.items():
        for name in ("value", "ci_low", "ci_high", "n"):
            assert float(now[key][name]) == pytest.approx(float(row[name])), key
    (validation,) = read_validations([STORED / "agreement.csv"])
    assert validation.figure.value == float(then["random", "judged_score"]["value"])
