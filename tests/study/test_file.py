"""A study file is read as it was meant, or refused with its line, before any model is loaded."""

import re

import pytest

from inspect_clinical import ClinicalError
from inspect_clinical.report.resolved import WITHHELD
from inspect_clinical.study.conduct import prepare
from inspect_clinical.study.design import Flags, from_file

TASK = "tasks:\n  - task: clinicbench_medqa\n    args: {data: sample}\n"
ARMS = TASK + "arms:\n  - {name: A, model: openai/gpt-4o}\n"


@pytest.fixture
def read(tmp_path):
    def study(text, encoding="utf-8", **flags):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return from_file(tmp_path / "s.yaml", Flags(**flags))

    return study


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (TASK + "refrence: A\n", 4, "The nearest is reference"),
        (TASK + "models: [openai/a]\n", 4, "The nearest is arms"),
        (TASK + "    margn: 0.1\n", 4, "not a key of a task. The nearest is margin"),
        ("tasks:\n  - taks: icu\n", 2, "The nearest is task"),
        (ARMS + "  - model: openai/b\n    confg: {}\n", 7, "The nearest is config"),
        (ARMS + "  - model: openai/b\n    config:\n      temprature: 1\n", 8, "is temperature"),
        (ARMS + "  - model: openai/b\n    config: {max_tokens: many}\n", 7, "valid integer"),
        (ARMS + "  - model: openai/b\n    args:\n      shot: 1\n", 8, "The nearest is shots"),
        (ARMS + "  - model: openai/b\n    args: {split: validation}\n", 7, "cannot be compared"),
        (ARMS + "  - predictions: {colum: SOFA}\n", 6, "The nearest is column"),
        (ARMS + "  - {model: openai/b, tasks: [medqa]}\n", 6, "is clinicbench_medqa"),
        (ARMS + "  - {name: B}\n", 6, "a model or predictions"),
        (ARMS + "  - {model: gpt-4o}\n", 6, "PROVIDER/MODEL"),
        (ARMS + "  - {name: A, model: openai/b}\n", 6, "two arms are named"),
        (ARMS + "  - {model: openai/b, args: {shots: -1}}\n", 6, "shots=-1"),
        (ARMS + "  - {model: baseline/lstm}\n", 6, "not a baseline"),
        (ARMS + "roles: {judge: openai/b}\n", 6, "The nearest is grader"),
        (ARMS + "roles: {grader: gpt-4o}\n", 6, "PROVIDER/MODEL"),
        (ARMS + "reference: B\n", 6, 'the reference "B" is no arm. Give "A"'),
        (ARMS + "limit: 0\n", 6, "limit should be greater than 0"),
        (ARMS + "limit: 5\nlimit: 6\n", 7, "given on line 6 already"),
        (ARMS + "arms: []\n", 6, "given on line 4 already"),
        (TASK + "    margin: 5%\n", 4, "margin should be a valid number"),
        (TASK + "    margin: 0.05\n", 4, "needs a reference"),
        (TASK + "    margin: 5\nreference: baseline/constant\n", 4, "write 0.05"),
        (TASK + "    primary: acuracy\n", 4, "The nearest is accuracy"),
        (TASK + "    fingerprint: 0123\n", 4, "not 0123"),
        (TASK + TASK.removeprefix("tasks:\n"), 4, "listed twice"),
        ("tasks:\n  - task: medqa\n", 2, "Did you mean clinicbench_medqa"),
        ("tasks:\n  - {task: icu, name: ICU}\n", 2, "is 4 tasks"),
        ("tasks:\n  - {task: icu_mortality, args: {data: iu_xray}}\n", 2, "does not read"),
        ("tasks:\n  - {task: clinicbench_gad, args: {data: absent.csv}}\n", 2, "no such file"),
        ("tasks:\n  - {task: icu, args: [data]}\n", 2, "key: value"),
        ("tasks: []\n", 1, "is empty"),
        ("title: Drafts: a pilot\n" + TASK, 1, "not valid YAML"),
        ("tasks:\n\t- icu\n", 2, "Indent with spaces"),
        ("tasks: !!python/object/apply:os.getcwd []\n", 1, "not valid YAML"),
        (ARMS + f"  - model: openai/b\n    config: {{system_message: '{WITHHELD}'}}\n", 7, "Fill"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, line, words):
    with pytest.raises(ClinicalError, match=rf"s\.yaml, line {line}: .*{re.escape(words)}"):
        prepare(read(text))


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "- icu\n", "title: A\n", "\x07"])
def test_a_file_that_is_no_study_is_refused(read, text):
    with pytest.raises(ClinicalError, match=r"s\.yaml"):
        read(text)


def test_a_dicts_fault_is_named_by_its_keys():
    study = {"tasks": ["icu"], "arms": ["openai/a", {"modle": "openai/b"}]}
    with pytest.raises(ClinicalError, match=r"study\['arms'\]\[1\]\['modle'\]: .*nearest is model"):
        from_file(study, Flags())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_stay_as_they_were_written(read, encoding):
    names = ["No", "1.10", "2026-01-05", "007", "Modèle privé"]
    arms = "".join(f"  - name: {x}\r\n    model: openai/m{n}\r\n" for n, x in enumerate(names))
    study = read(f"title: 2026\r\n{TASK}arms:\r\n{arms}reference: No\r\n", encoding)
    assert [arm.arm for arm in study.candidates] == names
    assert (study.title, study.tasks[0].aim.reference) == ("2026", "No")


def test_paths_are_relative_to_the_file_and_words_are_not_paths(read, tmp_path):
    (tmp_path / "test").mkdir()
    study = read(
        "tasks:\n  - {task: icu_mortality, args: {data: ward, split: test, template: t.txt}}\n"
        "arms:\n  - predictions: out/risks.csv\n  - predictions: SAPS-I\nlog_dir: runs\n"
    )
    paths = {"data": str(tmp_path / "ward"), "template": str(tmp_path / "t.txt")}
    assert study.tasks[0].arguments == {**paths, "split": "test"}
    assert [(arm.arm, arm.arguments) for arm in study.candidates] == [
        ("risks.csv", {"file": str(tmp_path / "out/risks.csv")}),
        ("SAPS-I", {"column": "SAPS-I"}),
    ]
    assert (study.options.log_dir, study.out) == (tmp_path / "runs", tmp_path / "runs/report")


def test_anchors_share_settings_and_flags_override_keys(read):
    arms = "arms:\n  - &a {name: A, model: openai/a, config: {temperature: 1}}\n"
    arms += "  - {<<: *a, name: B, args: {shots: 1}}\n"
    study = read(f"{TASK}{arms}limit: 9\nreference: A\n", limit=2, reference="B", baselines=False)
    assert [(x.arm, x.config.temperature) for x in study.candidates] == [("A", 1), ("B", 1)]
    assert (study.options.limit, study.tasks[0].aim.reference, study.baselines) == (2, "B", False)


def test_an_arm_is_left_out_of_a_task_that_lacks_its_argument(read):
    tasks = "tasks:\n  - {task: clinicbench_medqa, args: {data: sample}}\n"
    tasks += "  - {task: icu_mortality, args: {data: sample}}\n"
    plan = prepare(read(f"{tasks}arms: [openai/a, {{model: openai/a, args: {{shuffle: true}}}}]\n"))
    assert [sum(not x.added for x in task.candidates) for task in plan.tasks] == [2, 1]
    assert plan.not_run == {
        "icu_mortality with openai/a (shuffle=true)": "this task has no shuffle"
    }
