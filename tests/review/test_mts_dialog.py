"""A judge against MTS-Dialog, on invented files of the same shape and on the real ones."""

import csv
import json
import re

import pytest
from click.testing import CliRunner
from scipy import stats
from support.runs import scripted
from support.server import Turn, model_server

from inspect_clinical.cli import main
from inspect_clinical.comparison.validation import read_validations
from inspect_clinical.data.sources import source
from inspect_clinical.judge.panel import Panel
from inspect_clinical.metrics.lexical import rouge_l
from inspect_clinical.review.mts_dialog import load_notes, measure_judge

FACTS = ["cough", "fever", "nausea", "rash"]
REFERENCE = "The patient reports cough, fever, nausea and rash."
# In blocks of the same twelve visits: each one's number, its system's, and the facts that it has.
NOTES = [(visit, n, 1 + (visit + n) % 4) for n in range(2) for visit in range(12)]


def summary(visit, system, facts):
    return f"Note {visit}-{system}. {'The patient reports ' * (visit % 3)}{' '.join(FACTS[:facts])}"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    monkeypatch.setattr("inspect_ai.model._model._models", {})
    (tmp_path / "mts_dialog").mkdir()
    texts = [("ID", "Dialogue", "Reference Summary", "Automatic Summary")]
    texts += [
        (x[0], f"Doctor: Visit {x[0]}?\nPatient: Yes.", REFERENCE, summary(*x)) for x in NOTES
    ]
    people = [("FactualF1", "HallucinationRate", "OmissionRate")]
    people += [(facts / 4, 0, 1 - facts / 4 if visit else -1) for visit, _, facts in NOTES]
    paths = [tmp_path / "mts_dialog" / file.name for file in source("mts_dialog").files]
    for path, rows in zip(paths, (texts, people), strict=True):
        with path.open("w", encoding="utf-8-sig", newline="") as handle:
            csv.writer(handle).writerows(rows)
    return paths


def verdict(prompt):
    text = re.search("<summary>(.*)</summary>", prompt, re.DOTALL)[1]
    missed = [{"quote": x, "kind": "missed", "significant": True} for x in FACTS if x not in text]
    return json.dumps({"matched": [x for x in FACTS if x in text], "errors": missed})


def agreement(*words):
    return CliRunner().invoke(main, ["agreement", "mts_dialog", *words])


def figures(path):
    with path.open(encoding="utf-8") as handle:
        return {(x["rating"], x["scorer"], x["statistic"]): x for x in csv.DictReader(handle)}


def test_a_judge_that_counts_as_people_did_agrees_with_them(files, tmp_path, monkeypatch):
    with model_server(lambda prompt: Turn(verdict(prompt)), monkeypatch) as requests:
        result = agreement("--model-role", "grader=openai-api/local/judge")
    assert result.exit_code == 0, result.output
    assert len(requests) == 24
    assert all("<source>\nDoctor: Visit" in request["asked"] for request in requests)
    (path,) = tmp_path.glob("*agreement*")
    (found,) = read_validations([path])
    overlap = [rouge_l(summary(*x), REFERENCE) for x in NOTES]
    expected = stats.kendalltau(overlap, [x[2] for x in NOTES]).statistic
    assert found.judge.startswith("openai-api/local/judge")
    assert (found.figure.value, found.figure.n) == (1, 24)
    assert found.rouge.value == pytest.approx(expected)
    assert "altered copy" in found.ratings
    rows = figures(path)
    for scorer in ("judged_score", "judged_errors"):
        omissions = rows["OmissionRate", scorer, "kendall"]
        assert (omissions["value"], omissions["n"]) == ("1.0", "22")
    assert "against HallucinationRate: every summary has the same rating" in result.output


def test_failures_are_counted_and_only_they_are_asked_again(files, tmp_path, capsys):
    asked, out = [], tmp_path / "result.csv"

    def judge(fails):
        def reply(prompt):
            asked.append(prompt)
            return "All is well." if fails and "Visit 3?" in prompt else verdict(prompt)

        measure_judge(Panel([scripted(reply)]), None, out)
        (found,) = read_validations([out])
        return found.figure.n, found.rouge.n, found.left_out, len(asked)

    assert judge(fails=True) == (22, 22, 2, 24)
    assert "not the JSON object that was asked for (2)" in capsys.readouterr().err
    assert judge(fails=False) == (24, 24, 0, 26)
    assert not list(tmp_path.glob(".*journal"))


def test_an_interruption_repeats_no_judgement(files, tmp_path, monkeypatch):
    asked, out = [], tmp_path / "result.csv"
    panel = Panel([scripted(lambda prompt: asked.append(prompt) or verdict(prompt))])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("inspect_clinical.review.mts_dialog.agreements", interrupt)
        with pytest.raises(KeyboardInterrupt):
            measure_judge(panel, None, out)
    assert not out.exists()
    measure_judge(panel, None, out)
    assert (len(asked), read_validations([out])[0].figure.n) == (24, 24)


def test_a_slice_takes_whole_dialogues_in_a_fixed_order(files):
    few, more = ([note.rated.cluster for note in load_notes(n)[0]] for n in (5, 8))
    assert (len(few), len(set(few)), len(more), len(set(more))) == (6, 3, 8, 4)
    assert set(few) < set(more) != {"0", "1", "2", "3"}


def test_files_that_cannot_be_joined_by_position_are_refused(files):
    files[1].write_bytes(files[1].read_bytes().rsplit(b"\n", 2)[0])
    assert "has 23 rows for 24 summaries" in agreement().output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["logs"], "give it no logs"),
        (["--model-role", "judge=a/b"], "grader=PROVIDER/MODEL"),
        (["--out", "result.json"], "ends in .csv"),
    ],
)
def test_a_wrong_command_is_refused(files, words, message):
    result = agreement(*words)
    assert result.exit_code == 1
    assert message in result.output


@pytest.mark.slow
def test_rouge_l_has_its_known_agreement_on_the_real_ratings(real_data, tmp_path):
    assert agreement("--out", str(tmp_path / "a.csv")).exit_code == 0
    rows = figures(tmp_path / "a.csv")
    found = rows["FactualF1", "rougeL", "pearson"]
    assert float(found["value"]) == pytest.approx(0.414, abs=0.0005)
    assert (found["ratings"], found["n"]) == ("MTS-Dialog's ratings", "400")
    assert rows["OmissionRate", "rougeL", "pearson"]["n"] == "398"
