"""The manual's commands run, and its links lead somewhere."""

import os
import re
import shutil
from pathlib import Path
from unittest import mock

import openpyxl
import pytest
from click.testing import CliRunner
from inspect_ai._cli.main import inspect
from inspect_ai.log import list_eval_logs, read_eval_log
from support import manual
from support.manual import PAGES, ROOT, SHELLS
from support.needs import FIXTURES, hub_model, missing
from support.runs import run_repsum
from support.server import Turn, model_server

from inspect_clinical import _settings
from inspect_clinical.baselines.icu.catalog import names_for
from inspect_clinical.cli import main
from inspect_clinical.data.fetch import fetchable
from inspect_clinical.data.sources import sources
from inspect_clinical.study.choice import choose
from inspect_clinical.study.design import Flags, from_file

PROGRAMS = {"inspect": inspect, "inspect-clinical": main}
DATA = os.environ.get(_settings.DATA)

# These are checked against the command line and the tasks' signatures, but not run.
NOT_RUN = {
    r"^(git|pip|python3?|make) ": "it installs or builds; .ci/run does that",
    r"^(micromamba|curl http://127\.0\.0\.1:)": "it sets up llama-server; .ci/run does that",
    r"^inspect-clinical fetch": "it downloads",
    r"^inspect view": "it serves until it is stopped",
    r"^inspect-clinical demo$": "tests/cli/test_demo.py runs it",
    r"--model vllm": "it needs a GPU server",
}
# These would take minutes. Other tests build the Challenge, and run every task and metric.
STAND_INS = {
    "data=challenge_2012": "data=sample",
    "repsum\0icu": "repsum\0icu_mortality",
    "clinicbench": "clinicbench_medqa",
    "metrics=all": "metrics=bleu",
    "predictions: SAPS-I": "predictions: bedside_score",
    "data: challenge_2012": "data: sample",
}
# The rest of such a block needs what this command builds.
CREDENTIALED = "/path/to/mimic-iii"

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with the files that the manual takes for granted."""
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    book.active.append(["MRN", "Body", "Conclusion", "Draft", "Site"])
    for n in range(6):
        body = f"The lungs are clear. The heart is {11 + n} cm wide."
        book.active.append([f"00{n}", body, "Normal chest.", "Clear lungs.", "NS"[n % 2]])
    book.save("reports.xlsx")
    rows = [f"{n},p{n},A,Case {n}.,{n % 2},{'train' if n > 3 else 'test'}\n" for n in range(9)]
    Path("notes.csv").write_text("stay,mrn,ward,note,readmitted,split\n" + "".join(rows))
    for language, text in (block for page in PAGES for block in manual.blocks(page)):
        if named := re.match(r"# (\w+\.(?:py|yaml))\n", text):
            for large, stand_in in STAND_INS.items() if language == "yaml" else ():
                text = re.sub(rf"{large}\b", stand_in, text)
            Path(named[1]).write_text(text)
    shutil.copy(FIXTURES / "stored/review_v1/agreement.csv", tmp_path)
    Path("logs").mkdir()
    Path("logs/RUN.eval").touch()
    return tmp_path


def subcommand(words):
    command, rest = PROGRAMS[words[0]], words[1:]
    while rest and hasattr(command, "commands") and not rest[0].startswith("-"):
        assert rest[0] in command.commands, words
        command, rest = command.commands[rest[0]], rest[1:]
    return command, rest


def check_make(words):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {word for word in words[1:] if "=" not in word} <= set(targets)


def check(words):
    """Parse a command as its program would. Inspect only warns of an argument that a task lacks."""
    if words[0] not in PROGRAMS:
        assert any(re.search(pattern, " ".join(words)) for pattern in NOT_RUN), words
        return check_make(words) if words[0] == "make" else None
    command, rest = subcommand(words)
    given = command.make_context(words[0], list(rest)).params
    if words[:2] == ["inspect", "eval"]:
        for name in given["tasks"]:
            (task,) = choose([name], {})
            assert {pair.partition("=")[0] for pair in given["t"]} <= set(task.takes), words
    elif command.name == "run" and given["names"][0].endswith(".yaml"):
        assert from_file(given["names"][0], Flags()).candidates
    elif command.name == "run":
        assert choose(given["names"], given["task_arguments"])
    elif command.name == "fetch":
        assert fetchable(given["names"])
    elif command.name == "train":
        assert given["model"] in names_for(given["task"])
    return None


def small(words):
    """The command as CI runs it: few samples, a small local model, and no metric weights."""
    line = "\0".join(words)
    if "\0hf/" in line:
        line = re.sub(r"(?<=\0hf/)[^\0]+", lambda _: str(hub_model("distilbert/distilgpt2")), line)
        line += "\0--max-tokens=4"
    for large, stand_in in STAND_INS.items():
        line = re.sub(rf"(?<![^\0=:]){large}\b", stand_in, line)
    if words[1] in ("eval", "run"):
        line = re.sub(r"\0--limit\0\d+", "", line) + "\0--limit=2\0--max-retries=0"
        if re.search(r"/mimic_repsum\0|\0(mimic_)?repsum\0", line) and "metrics=" not in line:
            line += "\0-T\0metrics=rougeL,findings"
    if "lstm" in line:
        line = re.sub(r"\0-M\0epochs=\d+", "", line) + "\0-M\0epochs=1"
    return line.split("\0")


def execute(words):
    if "logs/RUN.eval" in words:
        shutil.copy(run_repsum("baseline/lead", {"limit": 2}).location, "logs/RUN.eval")
    before = {log.name for log in list_eval_logs("logs")}
    result = CliRunner().invoke(PROGRAMS[words[0]], words[1:])
    said = f"{' '.join(words)}\n{result.output}\n{result.exception!r}"
    if result.exit_code and not DATA and "not on this machine" in said:
        missing("real data: set INSPECT_CLINICAL_DATA")
    assert result.exit_code == 0, said
    if words[1] == "review":
        rate(words[words.index("--out") + 1])
    if words[:2] == ["inspect", "eval"]:
        # Inspect exits with 0 from a run that failed.
        made = [log for log in list_eval_logs("logs") if log.name not in before]
        assert made, said
        for log in map(read_eval_log, made):
            assert log.status == "success", log.error
            assert not [sample.error for sample in log.samples if sample.error], said


def rate(path):
    """Stand in for the clinician who fills in a workbook."""
    book = openpyxl.load_workbook(path)
    for cell in book["Ratings"]["F"][1:]:
        cell.value = cell.row % 2
    book.save(path)


def own_blocks(page):
    """A page's blocks, without those that an earlier page has too."""
    earlier = [block for other in PAGES[: PAGES.index(page)] for block in manual.blocks(other)]
    return [block for block in manual.blocks(page) if block not in earlier]


@every_page
def test_every_command_fits_the_command_line(page, folder):
    for language, text in manual.blocks(page):
        assert language in (*SHELLS, "python", "text", "csv", "yaml", "json", "bibtex"), text
        for words in manual.commands(language, text, folder) if language in SHELLS else ():
            check(words)
    for words in (mention.split() for mention in manual.mentions(page)):
        if words[0] in PROGRAMS:
            command, rest = subcommand(words)
            known = {name for one in command.params for name in one.opts} | {"--help"}
            assert set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", " ".join(rest))) <= known, words
        elif words[0] == "make":
            check_make(words)
    variables = set(re.findall(r"INSPECT_CLINICAL_(?!TEST_)\w+", page.read_text("utf-8")))
    assert variables <= {value for name, value in vars(_settings).items() if name.isupper()}


@pytest.mark.slow
@every_page
def test_every_command_runs(page, folder, monkeypatch):
    Path("logs/RUN.eval").unlink()
    monkeypatch.delenv("INSPECT_LOG_DIR")
    monkeypatch.setenv(_settings.DATA, DATA or "")
    monkeypatch.setattr("inspect_clinical.study.demo.LIMIT", 2)
    # Inspect keeps each model, with the address of a server that may since have stopped.
    monkeypatch.setattr("inspect_ai.model._model._models", {})
    reply = Turn("Answer: A\nProbability: 0.2")
    done = []
    with model_server(lambda _: reply, monkeypatch), mock.patch.dict(os.environ):
        for language, text in own_blocks(page):
            if language == "python":
                exec(text, {})
            elif language in SHELLS and CREDENTIALED not in text:
                for words in manual.commands(language, text, folder):
                    runs = not any(re.search(pattern, " ".join(words)) for pattern in NOT_RUN)
                    if runs and small(words) not in done:
                        done.append(small(words))
                        execute(done[-1])


@every_page
def test_links_and_anchors_resolve(page):
    for link in manual.links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {ROOT / link.partition("#")[0] for link in manual.links(PAGES[0])} >= set(PAGES[1:])


def test_every_source_is_listed():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/sources.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(sources())
