"""A user's own reports through the tasks: cautions, missing sections and template places."""

import pytest
from support.runs import write_rows

import inspect_clinical
from inspect_clinical import ClinicalError
from inspect_clinical.solvers.render import prompt_of

F, REFERENCE = "The left base is opaque.", "Left basal pneumonia."
CLEAN = {"protocol": "clean", "metrics": "rougeL"}
RADIOLOGY = [
    ("mimic_repsum", CLEAN),
    ("mimic_repsum", {"metrics": "rougeL"}),
    ("clinicbench_iu_xray", {}),
    ("clinicbench_mimic_cxr", {}),
]


@pytest.fixture
def build(tmp_path):
    def build(task, rows, wording=None, **arguments):
        if wording:
            (tmp_path / "t.txt").write_text(wording)
            arguments["template"] = str(tmp_path / "t.txt")
        data = rows if isinstance(rows, str) else write_rows(tmp_path / "a.jsonl", rows)
        return getattr(inspect_clinical, task)(data=data, **arguments)

    return build


def prompts(task):
    return {x.id: [m.text for m in prompt_of(task.dataset, x)] for x in task.dataset}


def reports(*indications):
    return [
        {"id": n, "findings": f"{F} Case {n}.", "impression": REFERENCE, "Reason": reason}
        for n, reason in enumerate(indications)
    ]


def test_lm_evals_parser_on_own_reports_brings_a_caution(build, capsys):
    report = f"FINDINGS: {F}\nIMPRESSION: {REFERENCE}"
    rows = [{"report": x} for x in (report, f"{report}\nElectronically signed by SECRET", "Lost.")]
    task = build("mimic_repsum", rows, metrics="rougeL")
    (caution,) = task.metadata["cautions"]
    assert "1 of 3 references differ" in caution
    assert "1 of them with a signature" in caution
    assert "protocol=clean" in caution
    assert "SECRET" not in caution
    assert caution in capsys.readouterr().err
    assert task.dataset[1].target.endswith("SECRET")
    assert build("mimic_repsum_perplexity", rows).metadata["cautions"] == [caution]
    assert "cautions" not in build("mimic_repsum", rows, **CLEAN).metadata


def test_lm_eval_keeps_placeholders_and_markup_with_a_caution(build):
    cells = [(F, REFERENCE), ("nan", REFERENCE), (F, f"{REFERENCE}<br>")]
    rows = [{"findings": findings, "impression": impression} for findings, impression in cells]
    task = build("mimic_repsum", rows, metrics="rougeL")
    markup, placeholders = task.metadata["cautions"]
    assert len(task.dataset) == 3
    assert "1 of 3 references differ" in markup
    assert placeholders.startswith("1 of 3 rows have a placeholder")
    assert "cautions" not in build("mimic_repsum", rows[:1], metrics="rougeL").metadata


@pytest.mark.parametrize(
    ("task", "arguments", "names"),
    [
        ("mimic_repsum", CLEAN, ("findings", "impression")),
        ("mimic_repsum_perplexity", {"protocol": "clean"}, ("findings", "impression")),
        ("clinicbench_iu_xray", {}, ("findings", "impression")),
        ("clinicbench_mimic_cxr", {}, ("findings", "impression")),
        ("clinicbench_hospitalization_summarization", {}, ("record", "summary")),
        ("clinicbench_patient_education", {}, ("record", "instructions")),
    ],
)
def test_placeholders_are_excluded_counted_and_never_examples(build, task, arguments, names):
    bad = [("nan", REFERENCE), (F, "NULL "), ("None.", REFERENCE), (F, "See above."), (F, "#N/A")]
    pairs = [(F, "Normal."), ("Тень слева.", "Пневмония."), *bad]
    rows = [{**dict(zip(names, x, strict=True)), "split": "test"} for x in pairs]
    rows += [
        {**dict(zip(names, x, strict=True)), "split": "train"}
        for x in [("Air.", "Free air."), *bad]
    ]
    built = build(task, rows, **arguments)
    assert sorted(x.target for x in built.dataset) == ["Normal.", "Пневмония."]
    assert built.metadata["excluded"] == len(bad)
    if "perplexity" not in task:
        with pytest.raises(ClinicalError, match="only 1 rows can serve"):
            prompts(build(task, rows, shots=2, **arguments))


@pytest.mark.parametrize(("task", "arguments"), RADIOLOGY)
def test_a_template_shows_other_sections_and_runs_stay_paired(build, task, arguments):
    wording, columns = "Why: {indication}\n{findings}", {"indication": "Reason"}
    plain = build(task, reports("Cough", "nan"), **arguments)
    unused = build(task, reports("Cough", "nan"), columns=columns, **arguments)
    assert (prompts(unused), unused.metadata) == (prompts(plain), plain.metadata)
    shown, changed = (
        build(task, reports(reason, "nan"), wording, columns=columns, shots=1, **arguments)
        for reason in ("Cough", "Fever")
    )
    first, second = f"Why: Cough\n{F} Case 0.", f"Why: (not given)\n{F} Case 1."
    assert prompts(shown) == {"0": [second, REFERENCE, first], "1": [first, REFERENCE, second]}
    assert shown.metadata["data"] == changed.metadata["data"] == plain.metadata["data"]
    assert [x.metadata for x in shown.dataset] == [x.metadata for x in plain.dataset]
    assert shown.metadata["settings"] != changed.metadata["settings"]


@pytest.mark.parametrize(("task", "arguments"), RADIOLOGY)
def test_a_template_takes_sections_from_whole_reports(build, task, arguments):
    report = f"HISTORY: Smoker.\nCOMPARISON: None.\nFINDINGS: {F}\nIMPRESSION: {REFERENCE}"
    built = build(task, [{"report": report}], "{history}|{comparison}|{findings}", **arguments)
    history, comparison, findings = prompts(built)["1"][0].split("|")
    assert (history, comparison) == ("Smoker.", "None.")
    assert F in findings
    assert REFERENCE not in findings


@pytest.mark.parametrize(("task", "arguments"), RADIOLOGY[::2])
@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ("{findings} {impression}", "would show the answer"),
        ("{indication}", "has no {findings}"),
        ("{findings} {technique}", "no report.*columns=technique=YOUR_COLUMN"),
        ("{findings} {age}", "fills only {findings}, {indication}"),
    ],
)
def test_a_bad_template_is_explained(build, task, arguments, wording, message):
    with pytest.raises(ClinicalError, match=message):
        build(task, reports("Cough"), wording, **arguments)


@pytest.mark.parametrize(("task", "arguments"), RADIOLOGY[1:])
def test_iu_xray_gives_its_own_columns(build, tmp_path, monkeypatch, task, arguments):
    (tmp_path / "iu_xray").mkdir()
    (tmp_path / "iu_xray/indiana_reports.csv").write_text(
        "uid,image,indication,comparison,findings,impression\n5,PA,Cough,XXXX,Clear.,Normal.\n"
        "10,AP,Fall,None.,Clear.,Normal.\n"
    )
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    built = build(
        task, "iu_xray", "{examination}|{indication}|{comparison}|{findings}", **arguments
    )
    assert prompts(built) == {"5": ["PA|Cough|(not given)|Clear."], "10": ["AP|Fall|None.|Clear."]}
