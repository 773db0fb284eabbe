"""`baseline/predictions` on a table of `id` and `reply`, and on a column of an ICU cohort."""

import shutil
from statistics import median

import polars as pl
import pytest
from inspect_ai import eval as run_eval
from inspect_ai.model import get_model
from openpyxl import Workbook
from sklearn.metrics import average_precision_score, roc_auc_score
from support.icu_ward import ward, ward_rows
from support.needs import FIXTURES
from support.runs import figures, run, scores, scripted, write_rows
from support.sections import accuracy_arm, compared, make_arm

import inspect_clinical
from inspect_clinical import ClinicalError, Item, Label, Probability, clinical_task
from inspect_clinical.comparison.logs import read_header, read_logs
from inspect_clinical.comparison.sections import sections_of
from inspect_clinical.comparison.table import log_paths
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.report.export import export_scores
from inspect_clinical.scorers.figures import estimates
from inspect_clinical.scorers.probability import Probability as Risk

REPORTS = [
    ["uid", "Findings", "Impression", "Draft"],
    [7, "Small left effusion.", "Left effusion.", "Left effusion."],
    [3, "The lungs are clear.", "Normal chest.", None],
    [1, "Heart is enlarged.", "Cardiomegaly.", "- Pneumothorax."],
]
SUMMARY = {"protocol": "clean", "metrics": "rougeL"}


def predictions(**arguments):
    return get_model("baseline/predictions", memoize=False, **arguments)


def labelled(ids=("7", "008", "Ab-9")):
    items = [Item(name, {"note": f"Note {name}"}, "yes") for name in ids]
    return clinical_task("t", items, prompt="{note}", answer=Label(["yes", "no", "NA"]))


def risky():
    items = [Item(n, {"note": f"Note {n}"}, n % 2) for n in range(1, 5)]
    return clinical_task("t", items, train=items, prompt="{note}", answer=Probability())


def replies(task, path, text=None, **arguments):
    """What each sample would be answered, without a run."""
    if text is not None:
        path.write_text(text)
    model = predictions(file=str(path), **arguments)
    task.admit(model)
    [fit] = model.api._fits.values()
    return {sample.id: fit.reply(sample.id) for sample in task.dataset}


@pytest.fixture
def workbook(tmp_path):
    book = Workbook()
    for row in REPORTS:
        book.active.append(row)
    book.save(tmp_path / "reports.xlsx")
    return tmp_path / "reports.xlsx"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    stays, events = ward_rows(patients=40)
    for number, stay in enumerate(stays):
        points = round(stay["los_hours"] / 4) - 15 + number % 3
        stay |= {"Early Score": "" if number % 7 == 1 else points, "Risk": (points + 4) / 20}
    # A stay that the build leaves out must not shift the others' scores.
    stays[0]["los_hours"] = ""
    return ward(tmp_path_factory.mktemp("ward"), stays[::-1], events), stays


def test_a_column_of_drafts_is_scored_as_a_model_is_and_survives_export(workbook, tmp_path):
    given = {"data": str(workbook), "columns": "id=uid", **SUMMARY}
    log = run("mimic_repsum", predictions(file=str(workbook), columns="reply=Draft"), **given)
    found = scores(log)
    assert {name: x.metadata["status"] for name, x in found.items()} == {
        "7": "answered",
        "3": "abstained",
        "1": "answered",
    }
    assert (found["7"].value["rougeL"], found["1"].value["rougeL"]) == (1, 0)
    assert "have none for this sample" in found["3"].explanation
    assert (log.status, figures(log)["n"], figures(log)["errored"]) == ("success", 3, 0)
    task = inspect_clinical.mimic_repsum(**given)
    for suffix in ("csv", "xlsx", "parquet"):
        export_scores([log.location], path := tmp_path / f"scores.{suffix}")
        assert replies(task, path) == {"7": "Left effusion.", "3": None, "1": "- Pneumothorax."}


def test_ids_are_never_matched_with_row_numbers_by_accident(workbook, tmp_path):
    task = inspect_clinical.mimic_repsum(data=str(workbook), **SUMMARY)
    columns = {"id": "uid", "reply": "Draft"}
    by_row = {"1": "Left effusion.", "2": None, "3": "- Pneumothorax."}
    assert replies(task, workbook, columns=columns) == by_row
    with pytest.raises(ClinicalError, match=r"go by their row numbers.*-T columns=id="):
        replies(task, shutil.copy(workbook, tmp_path / "copy.xlsx"), columns=columns)
    assert replies(task, tmp_path / "p.csv", "id,reply\n2,Clear.\n")["2"] == "Clear."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,reply\n7.0,yes\n8,no\nAB-9,no\n10,no\n", ["yes", "no", "no"]),
        ("Reply;ID\nNA; 7\n;008\n#N/A;Ab-9\n", ["NA", None, None]),
        ('[{"id": 7, "reply": "yes"}, {"id": "008", "reply": null}]', ["yes", None, None]),
        ("id,reply,split\n7,no,train\n7,yes,test\n", ["yes", None, None]),
        ("id,reply,task\n7,no,other\n7,yes,t\n", ["yes", None, None]),
        ("id,reply\n8,no\n008,yes\n", [None, "yes", None]),
    ],
)
def test_ids_and_blanks(tmp_path, text, expected):
    found = replies(labelled(), tmp_path / "p.txt", text)
    assert [found[name] for name in ("7", "008", "Ab-9")] == expected


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("id,reply\n7,yes\n7.0,no\n", {}, "line 3: this id is on an earlier row"),
        ("id,reply\n70,yes\n", {}, "no id is that of a test sample"),
        ("id,reply\n7,\n", {}, "is blank for every sample"),
        ("id,reply\n,yes\n", {}, "line 2: id is blank"),
        ("id,draft\n7,yes\n", {}, "has no column reply.*-M columns="),
        ("id,draft\n7,yes\n", {"columns": ["reply=Drift"]}, "has no column Drift"),
        ("id,reply\n7,yes\n", {"columns": "answer=reply"}, "names a file's id and reply"),
        ("id,reply\n7,yes\n", {"colums": "x"}, "has no -M colums"),
        ("id,reply\n7,yes\n", {"score": True}, "only where the answer is one risk"),
        ("task,arm,id,epoch,status,reply\nt,a,7,1,,no\nt,b,7,1,,no\n", {}, "holds a and b"),
        (None, {}, "is not a file"),
    ],
)
def test_a_bad_file_stops_before_anything_runs(tmp_path, text, arguments, message):
    with pytest.raises(ClinicalError, match=message):
        replies(labelled(), tmp_path / "p.csv", text, **arguments)


@pytest.mark.parametrize(
    ("cells", "arguments", "expected"),
    [
        (["0,25", "1", "30%", ""], {}, ["Probability: 0.25", "Probability: 1", "30%", None]),
        (["12", "-1,5", "0", "NA"], {}, ["Score: 12", "Score: -1.5", "Score: 0", None]),
        (["0.5", "1", "", ""], {"score": True}, ["Score: 0.5", "Score: 1", None, None]),
        (["15", "3", "", ""], {"reverse": True}, ["Score: -15", "Score: -3", None, None]),
        (
            ["0.5", "-1", "0", ""],
            {"missing": -1},
            ["Probability: 0.5", None, "Probability: 0", None],
        ),
        (["About 0.2", "Risk: 3%", "85", ""], {}, ["About 0.2", "Risk: 3%", "85", None]),
    ],
)
def test_numbers_as_probabilities_or_scores(tmp_path, cells, arguments, expected):
    text = "id;reply\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells, 1))
    found = replies(risky(), tmp_path / "p.csv", text, **arguments)
    assert [found[name] for name in "1234"] == expected


def test_an_exported_arm_s_replies_are_read_as_they_were(tmp_path):
    text = "task,arm,id,epoch,status,reply\nt,a,1,1,,0.1\nt,b,1,1,,85\nt,b,2,1,,0.5\n"
    found = replies(risky(), tmp_path / "p.csv", text, arm="b")
    assert (found["1"], found["2"]) == ("85", "0.5")


def test_a_total_makes_no_score_of_risks_and_a_code_for_nothing_is_pointed_out(tmp_path, capsys):
    found = replies(risky(), tmp_path / "a.csv", "id,reply\n1,0.9\n2,0.8\nTotal,1.7\n")
    assert found["1"] == "Probability: 0.9"
    replies(risky(), tmp_path / "b.csv", "id,reply\n1,14\n2,-1\n")
    assert "add -M missing=-1" in capsys.readouterr().err


def test_a_model_cannot_pass_its_reply_off_as_a_score():
    [log] = run_eval(risky(), model=scripted(lambda prompt: "Score: 14"), limit=1)
    assert figures(log)["unreadable"] == 1
    # What the viewer lists for the sample, and shows in its header.
    assert [score.value["status"] for score in scores(log).values()] == ["unreadable"]
    assert list(figures(log))[:5] == ["auroc", "auroc_ci_low", "auroc_ci_high", "n", "answered"]


def test_an_arm_is_its_file_s_content_and_the_cache_does_not_mix_two(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    files = {"a/p.jsonl": "yes", "b/p.jsonl": "no", "a/moved.jsonl": "yes"}
    logs = []
    for name, reply in files.items():
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        model = predictions(file=write_rows(path, [{"id": 7, "reply": reply}]))
        logs += run_eval(labelled(["7"]), model=model, cache=True)
    assert [figures(log)["accuracy"] for log in logs] == [1, 0, 1]
    first, other, moved = (read_header(path).identity for path in log_paths(logs))
    assert first == moved != other
    [section] = sections_of(read_logs(list(log_paths(logs[:2])))[0])
    labels = [arm.label for arm in section.arms]
    assert len(set(labels)) == 2
    assert all(label.startswith("baseline/predictions (file=p.jsonl #") for label in labels)


def test_a_score_gets_ranking_figures_with_its_blanks_at_the_median(cohort, tmp_path):
    cohort, stays = cohort
    log = run("icu_mortality", predictions(column="early_score"), data=str(cohort.folder))
    middle = median(x["Early Score"] for x in stays[1:] if x["Early Score"] != "")
    test = [x for x in stays if x["split"] == "test"]
    died, given = [x["mortality"] for x in test], [x["Early Score"] for x in test]
    filled = [middle if x == "" else x for x in given]
    found = figures(log)
    assert found["auroc"] == pytest.approx(roc_auc_score(died, filled))
    assert found["average_precision"] == pytest.approx(average_precision_score(died, filled))
    assert found["abstained"] == found["filled"] == given.count("") / len(test) > 0
    assert "brier" not in found
    assert log.eval.metadata["undefined"]["brier"] == "the answers are scores"

    [section] = sections_of(read_logs(list(log_paths([log])))[0])
    [arm] = section.arms
    assert not any(section.answer.has("brier", row) for row in arm.rows)
    assert all(section.answer.has("auroc", row) for row in arm.rows)
    assert "ranking figures only" in " ".join(arm.notes)
    worst = [(-99 if y else 99) if x == "" else x for x, y in zip(given, died, strict=True)]
    assert estimates(arm.rows, Risk().worst)["auroc"] == pytest.approx(roc_auc_score(died, worst))

    export_scores([log.location], tmp_path / "scores.csv")
    again = replies(
        inspect_clinical.icu_mortality(data=str(cohort.folder)), tmp_path / "scores.csv"
    )
    assert again == {
        x["stay"]: None if x["Early Score"] == "" else f"Score: {x['Early Score']}" for x in test
    }


def test_a_column_of_probabilities_serves_every_hour_of_its_stay(cohort):
    cohort, stays = cohort
    log = run("icu_decompensation", predictions(column="Risk"), data=str(cohort.folder), rows=5)
    risks = {x["stay"]: x["Risk"] for x in stays}
    assert all(float(x.answer) == risks[name.split("_h")[0]] for name, x in scores(log).items())
    assert figures(log)["brier"] > 0


def test_scores_move_the_arm_and_not_the_cohort(cohort, tmp_path):
    cohort, stays = cohort
    changed = ward(tmp_path, [x | {"Risk": 0.5} for x in stays], ward_rows(patients=40)[1])
    assert changed.origin.fingerprint == cohort.origin.fingerprint
    tasks = [inspect_clinical.icu_mortality(data=str(x.folder)) for x in (cohort, changed)]
    before, after = (task.check(predictions(column="Risk"))["server"] for task in tasks)
    assert before != after


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("mortality", {"column": "SOFA"}, "no column SOFA.*Early Score, Risk and age"),
        ("mortality", {"column": "los_hours"}, "if it is no outcome"),
        ("mortality", {"column": "Early Score", "score": False}, "outside 0 to 1"),
        ("length_of_stay", {"column": "Risk"}, "suits mortality and decompensation"),
    ],
)
def test_a_bad_column(cohort, task, arguments, message):
    task = getattr(inspect_clinical, f"icu_{task}")(data=str(cohort[0].folder), rows=3)
    with pytest.raises(ClinicalError, match=message):
        task.check(predictions(**arguments))


def test_a_released_cohort_asks_for_a_rebuild():
    with pytest.raises(ClinicalError, match=r"Build it again.*fingerprint will stay"):
        load_cohort(FIXTURES / "stored" / "cohort_v1").score("SOFA")


def test_the_reference_s_file_may_hold_a_score(cohort, tmp_path):
    task = inspect_clinical.icu_mortality(data=str(cohort[0].folder), rows=1)
    stay = task.dataset[0].id
    assert replies(task, tmp_path / "p.csv", f"stay,prediction\n{stay},14\n") == {stay: "Score: 14"}


@pytest.mark.slow
def test_saps_on_the_challenge(real_data):
    outcomes = pl.read_csv(real_data / "challenge_2012" / "Outcomes-b.txt")
    truth = {str(name): None if x == -1 else x for name, x in outcomes["RecordID", "SAPS-I"].rows()}
    cohort = load_cohort("challenge_2012")
    found = dict(zip(cohort.stays["stay"], cohort.score("saps-i"), strict=True))
    assert {name: found[name] for name in truth} == truth


def test_no_rival_wins_by_an_arm_s_blanks():
    def verdict(blank):
        stats = [{"measure": "accuracy", "correct": float(n >= 30)} for n in range(60)]
        gappy = make_arm("tool", [x | blank if not x["correct"] else x for x in stats], range(30))
        [pair] = compared("clinicbench_medqa", [accuracy_arm("new", [1] * 60), gappy], 500)[
            "accuracy"
        ]
        return pair.verdict

    assert (verdict({}), verdict({"blank": True})) == ("a_better", "cannot_tell")
