"""Invented chest reports, scripted models with known errors, and a scripted rater."""

import json
import re
from types import SimpleNamespace

import openpyxl
import pytest
from click.testing import CliRunner
from support.runs import output, run_repsum, scripted, write_rows

from inspect_clinical.cli import main

CASES = range(32)
NORMAL = "No acute cardiopulmonary abnormality."


def impression(n, side="left"):
    return f"Small {side} pleural effusion. Seen on film {n}." if n % 2 else NORMAL


def careful(n):
    return impression(n, "right" if n in (3, 5) else "left")


def chatty(n):
    if n == 28:
        return output("", "content_filter")
    extra = "\n2. Large pneumothorax.\n3. Rib fracture." if n % 4 == 1 else ""
    return f"Sure! Here is the impression:\n\n1. **{impression(n)}**{extra}\n\nI hope this helps!"


def late(n):
    """It writes what the others do only on the easy cases."""
    return f"Pneumonia, film {n}." if n % 2 else NORMAL


def errors_in(summary):
    return sum(word in summary for word in ("right", "pneumothorax", "fracture"))


def verdict(prompt):
    summary = re.search("<summary>(.*)</summary>", prompt, re.DOTALL)[1]
    wrong = re.findall("right|pneumothorax|fracture", summary)
    errors = [{"quote": word, "kind": "invented", "significant": True} for word in wrong]
    return json.dumps({"matched": re.findall("effusion|No acute", summary), "errors": errors})


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    findings = ("The lungs are clear.", "There is a small left pleural effusion.")
    rows = [
        {
            "id": f"ACC{n:04}",
            "patient_id": f"MRN{n // 2:04}",
            "findings": f"Chest film {n}. {findings[n % 2]}",
            "impression": impression(n),
        }
        for n in CASES
    ]
    data = write_rows(folder / "reports.jsonl", rows)

    def run(write, into, options=None, metrics="rougeL,findings"):
        def reply(prompt):
            return write(int(re.search(r"film (\d+)", prompt)[1]))

        model = write if isinstance(write, str) else scripted(reply, write.__name__)
        options = {"log_dir": str(into), **(options or {})}
        log = run_repsum(model, options, data=data, protocol="clean", metrics=metrics)
        assert log.status == "success", log.error
        return log.location

    logs = folder / "logs"
    judged = {"model_roles": {"grader": scripted(verdict, "judge")}}
    files = [run(careful, logs, judged), run(chatty, logs, judged), run("baseline/lead", logs)]
    return SimpleNamespace(
        logs=logs, files=files, run=run, chatty=chatty, late=late, errors_in=errors_in
    )


@pytest.fixture(scope="session")
def command():
    def command(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return command


@pytest.fixture(scope="session")
def rows_of():
    def rows_of(path, sheet="Ratings"):
        header, *rows = openpyxl.load_workbook(path)[sheet].values
        return [dict(zip(header, row, strict=True)) for row in rows]

    return rows_of


@pytest.fixture(scope="session")
def workbook(site, command):
    path = site.logs.parent / "review.xlsx"
    command("review", site.logs, "--out", path, "--random", 22, "--worst", 4)
    return path
