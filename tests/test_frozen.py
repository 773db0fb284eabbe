"""Every task still asks and measures what release b5fc67a did."""

import json
import re

import pytest
from support import frozen
from support.needs import FIXTURES

from inspect_clinical.data.sections import without_heading
from inspect_clinical.replies import unwrap
from inspect_clinical.scorers import lm_eval
from inspect_clinical.tasks.index import TASKS

# Logistic regression's seventh digit depends on the processor. This is what the release gives on
# one without AVX-512, where that differs.
WITHOUT_AVX512 = json.loads((FIXTURES / "frozen" / "without_avx512.json").read_text("utf-8"))
# The columns of the release's comparisons.csv that do not depend on its p-values.
DIFFERENCES = json.loads((FIXTURES / "frozen" / "differences.json").read_text("utf-8"))


@pytest.fixture(autouse=True)
def first_wording(monkeypatch):
    """Puts back the one question that has been reworded, since it was not true to its labels."""
    declared = vars(TASKS["icu_length_of_stay"])
    question = "How many more hours will this patient stay in the ICU, until discharge or death?"
    monkeypatch.setitem(declared, "prompt", re.sub(r"How many .*", question, declared["prompt"]))
    monkeypatch.setitem(declared, "prompt_version", 1)


@pytest.fixture
def uncorrected(monkeypatch):
    """Undoes what version 3 of the summary tasks corrects, so that all else is seen to stand."""
    monkeypatch.setattr(unwrap, "unwrap", lambda text, impression: (without_heading(text), False))
    monkeypatch.setattr(unwrap, "as_scored", lambda text, impression: text)
    read = lm_eval.LmEvalSummary().read  # For which a refusal in prose is an answer.
    monkeypatch.setattr(lm_eval.LmEvalSummary, "read", staticmethod(read))
    monkeypatch.setattr(lm_eval, "_LARGE_CUT_SHARE", 2)


def expected(data, task, arguments):
    stored = json.loads((FIXTURES / "frozen" / f"{data}.json").read_text("utf-8"))
    return stored[frozen.name_of(task, arguments)]


def cases(answered_only, quick=()):
    """On the samples and on the real data. Only the former can be quick."""
    for data in ("sample", "real"):
        for task, arguments, answered in frozen.cases(data == "real"):
            slow = data == "real" or (answered_only and task not in quick)
            if answered or not answered_only:
                name = f"{data} {frozen.name_of(task, arguments)}"
                marks = [pytest.mark.slow] if slow else []
                yield pytest.param(data, task, arguments, id=name, marks=marks)


@pytest.mark.parametrize(("data", "task", "arguments"), list(cases(answered_only=False)))
def test_prompts_ids_and_fingerprints(data, task, arguments, request):
    if data == "real":
        request.getfixturevalue("real_data")
    assert frozen.asked(task, arguments) == expected(data, task, arguments)["asked"]


@pytest.mark.parametrize(
    ("data", "task", "arguments"),
    list(cases(answered_only=True, quick=("clinicbench_hoc", "clinicbench_iu_xray"))),
)
def test_scores_figures_and_reports(data, task, arguments, request, tmp_path, uncorrected):
    if data == "real":
        request.getfixturevalue("real_data")
    name = f"{data} {frozen.name_of(task, arguments)}"
    released = expected(data, task, arguments)["measured"] | {"differences": DIFFERENCES[name]}
    found = frozen.measured(task, arguments, tmp_path)
    elsewhere = released | WITHOUT_AVX512.get(name, {})
    del released["comparisons.csv"], elsewhere["comparisons.csv"]
    if found != elsewhere:
        assert found == released
