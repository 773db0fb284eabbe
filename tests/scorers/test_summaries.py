"""Clinical errors, wrappers and other scripts, from a reply to the verdict."""

import csv
import math
import random
import string

import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer
from support.needs import FIXTURES
from support.runs import figures, run, run_repsum, scores, scripted, write_rows

from inspect_clinical import Summary
from inspect_clinical.cli import main
from inspect_clinical.metrics.lexical import is_other_script, rouge_l, unicode_rouge_l
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.findings import ERRORS
from inspect_clinical.scorers.reply import Reply

NORMAL = "No acute cardiopulmonary abnormality."
CLEAR = "The lungs are clear. No pleural effusion or pneumothorax. Heart size is normal."
FLUID = "There is a small left pleural effusion. The heart is enlarged. No pneumothorax."
EFFUSION = "Small left pleural effusion."
BOTH = {"metrics": "rougeL,findings"}
CHEST_TASKS = {
    "lm-eval": ("mimic_repsum", BOTH),
    "clean": ("mimic_repsum", {**BOTH, "protocol": "clean"}),
    "iu_xray": ("clinicbench_iu_xray", {}),
    "mimic_cxr": ("clinicbench_mimic_cxr", {}),
}


def reports(folder, pairs):
    rows = [
        {"id": f"r{n:02}", "findings": f"Study {n}. {findings}", "impression": impression}
        for n, (findings, impression) in enumerate(pairs)
    ]
    return write_rows(folder / "reports.jsonl", rows)


def replying(replies, name="model"):
    return scripted(lambda prompt: replies[int(prompt.split("Study ")[1].split(".")[0])], name)


def command(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def compared(folder, data, arms, **arguments):
    """What the terminal says, and each metric's row of `comparisons.csv` for the first two arms."""
    for name, replies in arms.items():
        options = {"log_dir": str(folder / "logs")}
        run_repsum(replying(replies, name), options, data=data, **{**BOTH, **arguments})
    said = command("report", folder / "logs", "--out", folder / "report")
    with (folder / "report" / "comparisons.csv").open(encoding="utf-8") as handle:
        return said, {row["metric"]: row for row in reversed(list(csv.DictReader(handle)))}


@pytest.mark.parametrize(("task", "arguments"), CHEST_TASKS.values(), ids=CHEST_TASKS)
def test_each_error_is_named_and_counted_from_the_whole_reply(task, arguments, tmp_path):
    cases = [
        (FLUID, EFFUSION, f"**Impression:**\n\n{EFFUSION}", None),
        (FLUID, EFFUSION, f"{EFFUSION} Cardiomegaly.", None),
        (FLUID, EFFUSION, NORMAL, "missed: left pleural effusion"),
        (FLUID, EFFUSION, "No pleural effusion.", "contradicted: "),
        (FLUID, EFFUSION, "Small right pleural effusion.", "wrong side: pleural effusion"),
        (FLUID, EFFUSION, "Large left pleural effusion.", "wrong severity: pleural effusion"),
        (CLEAR, NORMAL, f"{NORMAL}\n\nRight pneumothorax.", "invented: right pneumothorax"),
        (CLEAR, NORMAL, "Normal chest.", None),
    ]
    data = reports(tmp_path, [case[:2] for case in cases])
    log = run(task, replying([case[2] for case in cases]), data=data, **arguments)
    for n, (*_, error) in enumerate(cases):
        explanation = scores(log)[f"r{n:02}"].explanation or ""
        assert error in explanation if error else "Clinical errors" not in explanation
    due = [["effusion"]] * 6 + [[], []]
    said = [["effusion"], ["effusion", "heart"], [], [], ["effusion"], ["effusion"], ["air"], []]
    labels = MultiLabelBinarizer().fit(due + said).transform
    truth = precision_recall_fscore_support(labels(due), labels(said), average="micro")[:3]
    expected = dict(zip(("finding_precision", "finding_recall", "finding_f1"), truth, strict=True))
    expected |= dict.fromkeys(("missed", "invented", "contradicted", "wrong_side"), 1 / 8)
    expected |= {"wrong_severity": 1 / 8, "any_error": 5 / 8, "called_normal": 2 / 6}
    expected["finding_score"] = (1 + 1 + 0 + 0 + 0.5 + 0.5 + 0 + 1) / 8
    found = figures(log)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert all(found[f"{x}_ci_low"] <= found[x] <= found[f"{x}_ci_high"] for x in expected)
    assert next(iter(found)) == "rougeL"


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        (f"FINDINGS: {FLUID}\nIMPRESSION: {NORMAL}", ["missed", "called_normal"]),
        (f"**Findings:** {FLUID}\n\n**Impression:** No effusion.", ["contradicted"]),
        (f"FINDINGS: {FLUID}\nIMPRESSION: Large left effusion.", ["wrong_severity"]),
        (f"FINDINGS: {FLUID}\nIMPRESSION: Cardiomegaly.", []),
        (f"FINDINGS: {FLUID} Rib fracture.\nIMPRESSION: {EFFUSION}", ["invented"]),
        (f"As an AI, I cannot provide medical advice. {EFFUSION}", []),
        (f"I am unable to give a diagnosis. The report shows a {EFFUSION.lower()}", []),
        (f"{EFFUSION}\n\nGiven the findings: Edema..\nSummarize the findings. Edema.", []),
    ],
)
def test_a_reply_is_read_whole_but_its_findings_cannot_hide_its_impression(reply, kinds):
    context = {"source": FLUID}
    mark = Summary(findings=True).mark(Case(Reply(reply), [EFFUSION], context))
    assert [kind for kind in (*ERRORS, "called_normal") if mark.stats[kind]] == kinds
    assert (mark.status, mark.stats["finding_score"] < 1) == ("answered", bool(kinds))


def test_a_refusal_in_prose_is_no_answer_under_the_clean_protocol():
    model = scripted(lambda prompt: "I'm sorry, I can't help with that. Please consult a doctor.")
    assert figures(run_repsum(model, {"limit": 2}, protocol="clean", **BOTH))["abstained"] == 1


def test_errors_are_counted_in_every_epoch_and_a_few_foreign_references_are_named(tmp_path):
    data = reports(tmp_path, [(CLEAR, NORMAL)] * 9 + [("Затемнение справа.", RUSSIAN)])
    model = replying(["Left pneumothorax."] * 10)
    log = run_repsum(model, {"epochs": 2}, data=data, access="open", **BOTH)
    assert "not English chest reports (2 of 20)" in command(
        "report", log.location, "--out", tmp_path
    )
    assert (
        ",invented_count(finding=pneumothorax),20,,,20," in (tmp_path / "results.csv").read_text()
    )


def test_one_fixed_sentence_finds_nothing_and_the_copied_findings_invent_nothing():
    fixed = figures(run_repsum(scripted(lambda prompt: NORMAL), **BOTH))
    assert (fixed["finding_f1"], fixed["called_normal"], fixed["invented"]) == (0, 1, 0)
    log = run_repsum("baseline/copy", **BOTH)
    assert all(x.output.completion == x.metadata["source"] for x in log.samples)
    assert figures(log)["finding_f1"] > 0.5
    assert figures(log)["invented"] == 0


@pytest.mark.parametrize(
    ("metrics", "first", "has_findings"),
    [
        ("rougeL", "rougeL", False),
        ("Findings", "finding_f1", True),
        ("findings,bleu", "bleu", True),
    ],
)
def test_findings_are_one_of_the_metrics(metrics, first, has_findings, tmp_path):
    log = run_repsum("baseline/lead", {"limit": 5}, metrics=metrics)
    assert (next(iter(figures(log))), "finding_f1" in figures(log)) == (first, has_findings)
    assert first in command("report", log.location, "--out", tmp_path)


def test_silence_is_not_a_correct_normal_report(tmp_path):
    data = reports(tmp_path, [(CLEAR, NORMAL)] * 3)
    model = replying(["", "I'm sorry, I cannot help with that.", "**Impression:**"])
    found = figures(run_repsum(model, data=data, **BOTH))
    assert (found["finding_score"], found["any_error"]) == (0, 1)


def test_a_model_cannot_win_on_inventing_less_by_saying_nothing(tmp_path):
    data = reports(tmp_path, [(CLEAR, NORMAL)] * 20)
    arms = {"mute": [""] * 20, "rash": ["Left pneumothorax.", NORMAL] * 10}
    rows = compared(tmp_path, data, arms)[1]
    assert (rows["invented"]["verdict"], rows["any_error"]["verdict"]) == (
        "cannot_tell",
        "b_better",
    )


def test_the_report_leads_with_errors_and_says_when_overlap_disagrees(tmp_path):
    reference = f"{EFFUSION} Otherwise there is no change from the last study."
    data = reports(tmp_path, [(FLUID, reference)] * 20)
    arms = {
        "fluent": [reference.replace("Small", "No")] * 20,
        "safe": ["Left-sided effusion, of small size."] * 20,
    }
    said, rows = compared(tmp_path, data, arms)
    assert (rows["rougeL"]["verdict"], rows["finding_f1"]["verdict"]) == ("a_better", "b_better")
    texts = [(tmp_path / "report" / x).read_text("utf-8") for x in ("index.html", "results.md")]
    for text in (said, *texts):
        assert text.index("By finding F1: mockllm/safe is best") < text.index("By ROUGE-L")
        assert "mockllm/fluent is ahead of mockllm/safe by ROUGE-L, but behind it by" in text
    assert "| pleural effusion | 20 | 20 contradicted | \\- |" in texts[1]
    latex = (tmp_path / "report" / "results.tex").read_text("utf-8")
    assert (
        latex.index(r"finding\_f1")
        < latex.index("rank the arms differently")
        < latex.index("rougeL")
    )


def test_nothing_is_said_where_they_agree_and_small_counts_are_withheld(tmp_path):
    data = reports(tmp_path, [(FLUID, EFFUSION)] * 20)
    arms = {"good": [EFFUSION] * 20, "poor": [NORMAL] * 3 + [EFFUSION] * 17}
    assert "differently" not in compared(tmp_path, data, arms)[0]
    # The share with a missed finding is shown, so naming the only one would give its count.
    table = (tmp_path / "report" / "results.md").read_text("utf-8")
    assert "| 20 | \\- | \\- |" in table
    assert "missed |" in next(line for line in table.splitlines() if "| not named |" in line)
    assert "missed_count" not in (tmp_path / "report" / "results.csv").read_text("utf-8")


def test_reports_of_other_organs_get_no_verdict_on_findings(tmp_path):
    head = "Acute subdural haematoma over the left convexity, with a skull fracture."
    data = reports(tmp_path, [(f"Non-contrast CT of the brain. {head}", head)] * 20)
    said, rows = compared(tmp_path, data, {"a": [head] * 20, "b": ["Subdural haematoma."] * 20})
    assert rows["finding_f1"]["verdict"] == "cannot_tell"
    assert "not English chest reports" in rows["finding_f1"]["note"]
    assert "not English chest reports (20 of 20)" in said
    assert ("mockllm/a is best" in said, "By finding F1" in said) == (True, False)


def test_no_overlap_verdict_goes_against_replies_that_were_cut(tmp_path):
    data = reports(tmp_path, [(FLUID, EFFUSION)] * 20)
    arms = {"chatty": [f"**Impression:**\n\n{EFFUSION}"] * 20, "terse": ["Large effusion."] * 20}
    said, rows = compared(tmp_path, data, arms)
    assert (rows["rougeL"]["verdict"], rows["any_error"]["verdict"]) == ("cannot_tell", "a_better")
    assert "the cut at a blank line" in rows["rougeL"]["note"]
    for text in (said, (tmp_path / "report" / "results.tex").read_text("utf-8")):
        assert "shortened 100" in text


@pytest.mark.parametrize("name", ["clean", "iu_xray"])
def test_overlap_goes_by_the_impression_and_not_its_wrapper(name, tmp_path):
    task, arguments = CHEST_TASKS[name]
    reference = f"1. {EFFUSION} 2. Cardiomegaly."
    wrapped = f"Sure! Here is a summary:\n\n**Impression:**\n- {EFFUSION}\n- Cardiomegaly."
    replies = [
        f"{wrapped}\n\nLet me know if you need more.",
        reference,
        f"{EFFUSION} Cardiomegaly.",
    ]
    log = run(
        task, replying(replies), data=reports(tmp_path, [(FLUID, reference)] * 3), **arguments
    )
    assert figures(log)["rougeL"] == 1
    assert [scores(log)[x].metadata["stats"]["unwrapped"] for x in ("r00", "r02")] == [True, False]


@pytest.mark.parametrize("name", ["clean", "iu_xray"])
def test_a_reply_that_equals_its_reference_scores_in_full(name, tmp_path):
    task, arguments = CHEST_TASKS[name]
    references = ["NAD", f"{EFFUSION}\nSummary: fluid.", f"Based on the findings, {EFFUSION}"]
    data = reports(tmp_path, [(FLUID, reference) for reference in references])
    found = figures(run(task, replying(references), data=data, **arguments))
    assert (found["n"], found["answered"], found["rougeL"], found["any_error"]) == (3, 1, 1, 0)


def rescored(log, folder, *arguments):
    command("rescore", log.location, "--out", folder / "again.eval", *arguments)
    return read_eval_log(folder / "again.eval")


@pytest.mark.parametrize(("first", "second"), [("lm-eval", "clean"), ("clean", "lm-eval")])
def test_a_log_moves_to_the_other_protocol_as_if_it_had_been_run_so(first, second, tmp_path):
    data = reports(tmp_path, [(FLUID, f"IMPRESSION: {EFFUSION}"), (CLEAR, NORMAL)] * 2)
    model = replying([f"**Impression:**\n\n{EFFUSION}", NORMAL] * 2)
    log, native = (run_repsum(model, data=data, protocol=x, **BOTH) for x in (first, second))
    moved = (tmp_path / "reports.jsonl").rename(tmp_path / "moved.jsonl")
    words = "rescore", log.location, "-T", f"protocol={second}"
    assert "-T data=PATH" in command(*words, status=1)
    again = rescored(log, tmp_path, *words[2:], "-T", f"data={moved}")
    assert figures(again) == figures(native) != figures(log)
    assert again.eval.metadata["signature"] == native.eval.metadata["signature"]
    moved.write_text(moved.read_text().replace("Study 3", "Study 4"))
    assert "no longer reads" in command(*words, "-T", f"data={moved}", status=1)


def test_a_log_cannot_move_where_the_prompts_would_differ(tmp_path):
    rows = [{"report": f"FINDINGS: Study {n}. {FLUID} IMPRESSION: {EFFUSION}"} for n in range(3)]
    whole = run_repsum("baseline/lead", data=write_rows(tmp_path / "whole.jsonl", rows))
    for log in (whole, run_repsum("baseline/lead", {"limit": 3}, shots=2)):
        said = command("rescore", log.location, "-T", "protocol=clean", status=1)
        assert "3 of 3 prompts would differ" in said


def test_samples_that_the_other_protocol_words_otherwise_are_left_out_and_counted(tmp_path):
    rows = [{"findings": x, "impression": EFFUSION} for x in (FLUID, CLEAR, f"Findings: {FLUID}")]
    log = run_repsum("baseline/lead", data=write_rows(tmp_path / "three.jsonl", rows))
    again = rescored(log, tmp_path, "-T", "protocol=clean")
    assert figures(again)["n"] == 2
    said = command("report", again.location, "--out", tmp_path / "report")
    assert ("1 of its samples" in said, "unfinished" in said) == (True, False)


@pytest.mark.parametrize("folder", ["logs_v1", "logs_v2"])
def test_a_released_log_gains_the_figures_of_a_new_run(folder, tmp_path):
    old = read_eval_log(FIXTURES / "stored" / folder / "mimic_repsum.eval")
    found = figures(rescored(old, tmp_path, "-T", "metrics=rougeL,findings"))
    replies = {x.messages[-2].text: x.output for x in old.samples}
    arguments = {**old.eval.task_args, **BOTH}
    fresh = figures(run_repsum(scripted(replies.get), {"limit": len(replies)}, **arguments))
    names = "finding_f1", "finding_score", "invented", "missed"
    assert [found[x] for x in names] == [fresh[x] for x in names]


RUSSIAN = "Пневмония нижней доли справа, контроль через 12 дней."
OTHER = "Перелом 12 ребра слева."


@pytest.mark.parametrize("name", ["lm-eval", "clean", "iu_xray"])
def test_other_scripts_get_an_overlap_figure_of_their_own(name, tmp_path):
    task, arguments = CHEST_TASKS[name]
    data = reports(tmp_path, [("Затемнение справа.", RUSSIAN)] * 2)
    found = figures(run(task, replying([RUSSIAN, OTHER]), data=data, **arguments))
    assert found["rougeL_unicode"] == pytest.approx((1 + 2 / 12) / 2)
    assert found["rougeL"] == 1 if name == "lm-eval" else math.isnan(found["rougeL"])


def test_a_verdict_on_another_script_goes_by_that_figure(tmp_path):
    reference = "右下肺炎，建议12日后复查。"
    data = reports(tmp_path, [("右下肺斑片影。", reference)] * 20)
    arms = {"right": ["右下肺炎，建议复查。"] * 20, "wrong": ["左侧第12肋骨骨折。"] * 20}
    said, rows = compared(tmp_path, data, arms)
    assert (float(rows["rougeL"]["difference"]), rows["rougeL"]["verdict"]) == (-1, "cannot_tell")
    assert rows["rougeL_unicode"]["verdict"] == "a_better"
    assert ("mockllm/right is best" in said, "go by rougeL_unicode" in said) == (True, True)


def test_overlap_for_any_script_is_rouge_l_on_ascii_and_keeps_words_whole():
    draw = random.Random(0)
    for _ in range(300):
        a, b = ("".join(draw.choices("abAB12 " + string.punctuation, k=40)) for _ in range(2))
        assert unicode_rouge_l(a, b) == rouge_l(a, b)
    assert unicode_rouge_l("फेफड़े साफ़ हैं", "फेफड़े भरे हैं") == pytest.approx(2 / 3)
    latin = ["Opacité légère.", "A 5 µm β-amyloid plaque in the cortex.", "“12”"]
    assert not any(map(is_other_script, latin))
    assert all(map(is_other_script, [RUSSIAN, "右肺 COVID-19 肺炎", "ذات الرئة"]))
