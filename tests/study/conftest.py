"""A small exam whose every question can be told from its prompt, and a command to run it."""

import os
import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log
from support.runs import write_rows
from support.server import Turn, model_server

from inspect_clinical._inspect.models import model_info_restored
from inspect_clinical.cli import main


class Exam:
    """Question n has the answer A, and the scripted model is wrong on every third."""

    def __init__(self, folder):
        self.path, self.logs = folder / "exam.jsonl", folder / "logs"
        self.faults = lambda number: None
        self.requests = []
        self.write(6)

    def write(self, size, first=0):
        options = {"A": "Aspirin", "B": "Heparin"}
        questions = [f"Case {n}: which drug?" for n in range(first, first + size)]
        write_rows(
            self.path, [{"question": q, "options": options, "answer": "A"} for q in questions]
        )

    def reply(self, prompt):
        number = self.number(prompt)
        return self.faults(number) or Turn(f"Answer: {'A' if number % 3 else 'B'}")

    def number(self, prompt):
        return int((re.findall(r"Case (\d+)", prompt) or [1])[-1])

    def asked(self):
        """The questions sent since the last look."""
        numbers = sorted(self.number(request["asked"]) for request in self.requests)
        self.requests.clear()
        return numbers

    def budgets(self):
        """Each model's token budget since the last look."""
        found = {r["model"]: r[k] for r in self.requests for k in r if re.match("max_.*tokens", k)}
        self.requests.clear()
        return found

    def words(self, *more, model="openai/gpt-4o"):
        task = ["clinicbench_medqa", "-T", f"clinicbench_medqa:data={self.path}"]
        return ["run", *task, "--model", model, "--log-dir", str(self.logs), *map(str, more)]


@pytest.fixture
def exam(tmp_path, monkeypatch):
    exam = Exam(tmp_path)
    # A command leaves its prices with Inspect.
    with model_server(exam.reply, monkeypatch) as exam.requests, model_info_restored():
        exam.address = os.environ["OPENAI_BASE_URL"]
        yield exam


@pytest.fixture
def command(monkeypatch):
    """Runs the command, and gives back what it would have reported."""

    def invoke(words, status=0):
        found = SimpleNamespace(paths=[], not_run=None)

        def capture(outcome, study, show):
            found.paths, found.out, found.not_run = list(outcome.arms), study.out, outcome.not_run

        monkeypatch.setattr("inspect_clinical.study.conduct.report_on", capture)
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        logs = [read_eval_log(path) for path in found.paths]
        found.output, found.logs = result.output, {log.eval.model: log for log in logs}
        found.cells = {(log.eval.metadata["task"], log.eval.model): log for log in logs}
        return found

    return invoke
