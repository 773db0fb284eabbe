"""The committee's page and the paper's table, from studies of predictions with known answers."""

import csv
import random
import re
import shutil
import subprocess

import pytest
from sklearn.metrics import roc_auc_score
from support.needs import missing

from inspect_clinical import run_study
from inspect_clinical.report.committee import committee

TASK = """
from inspect_ai import task
from inspect_clinical import Item, Probability, clinical_task

@task
def ward(wing=0):
    items = [
        Item(str(n), {"note": f"Stay {wing}.{n}"}, int(n % 5 == 0), groups={"site": "NS"[n % 2]})
        for n in range(200)
    ]
    return clinical_task("ward", items, prompt="{note}", answer=Probability(), access="open")
"""
DIED = [n % 5 == 0 for n in range(200)]
ODD = r"R&D_50% {new} #1 \input{x} <b>"


def risks(strength, seed):
    rng = random.Random(seed)
    return [round((rng.random() + strength * died) / (1 + strength), 6) for died in DIED]


def study_of(folder, arms, wings=1, **more):
    (folder / "ward.py").write_text(TASK)
    entries = []
    for number, (name, values) in enumerate(arms.items()):
        rows = "".join(f"{n},{'' if x is None else x}\n" for n, x in enumerate(values))
        (folder / f"{number}.csv").write_text("id,reply\n" + rows)
        entries.append({"name": name, "predictions": str(folder / f"{number}.csv")})
    task = {"task": f"{folder}/ward.py@ward", "margin": 0.15}
    tasks = [task | {"name": f"Wing {n}", "args": {"wing": n}} for n in range(wings)]
    study = {"title": ODD, "tasks": tasks, "arms": entries, "reference": "Today", **more}
    return run_study(
        study | {"log_dir": folder / "logs", "out": folder / "out", "baselines": False}
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    today = risks(0.3, 0)
    arms = {
        "Today": today,
        "Strong": risks(0.9, 1),
        "Twin": [x + 0.004 * (n % 3) * (1 - x) for n, x in enumerate(today)],
        "Other": risks(0.3, 2),
        ODD: [None if n % 10 == 1 else x for n, x in enumerate(risks(0, 3))],
    }
    folder = tmp_path_factory.mktemp("small")
    return study_of(folder, arms), arms, folder / "out"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    arms = {f"vendor/a-model-with-a-long-name-{n}-instruct": risks(n / 20, n) for n in range(21)}
    folder = tmp_path_factory.mktemp("large")
    study_of(folder, {"Today": risks(0.3, 99), **arms}, wings=2)
    return folder / "out"


def test_the_page_answers_against_the_reference_in_the_studys_names(small):
    comparison, arms, _ = small
    (finding,) = committee(comparison.report).findings
    assert re.match(
        "Is any of the 4 others better than Today, or at .* 40 of them with", finding.question
    )
    assert finding.answer == "Strong is better than Today."
    assert "Twin is no worse than Today, within the margin of 0.15." in finding.more
    assert re.search(
        r"Other may be better or worse .* About [\d,]+ cases would tell; the data has 200",
        finding.more,
    )
    rows = {row[0]: dict(zip(finding.table.header, row, strict=True)) for row in finding.table.rows}
    assert [rows[name]["Against Today"] for name in arms] == [
        *("-", "better", "no worse", "cannot tell", "worse")
    ]
    assert [rows[name]["No usable answer"] for name in arms] == ["0", "0", "0", "0", "100"]
    top = sorted(zip(arms["Today"], DIED, strict=True), reverse=True)[:20]
    caught = sum(died for _, died in top)
    assert rows["Today"]["True alerts, of 100"] == str(caught * 5)
    assert rows["Today"]["Events caught"] == f"{caught / 40:.0%}"


def test_the_papers_table_has_the_figures_and_the_marks_in_every_format(small):
    _, arms, out = small
    rows = {x["arm"]: x for x in csv.DictReader((out / "table.csv").read_text().splitlines())}
    assert [rows[name]["Wing 0: mark"] for name in arms] == [
        *("comparator", "better", "within margin", "", "worse")
    ]
    assert float(rows[ODD]["Wing 0: missing"]) == pytest.approx(0.1)
    markdown, latex = ((out / f"table.{end}").read_text("utf-8") for end in ("md", "tex"))
    for name, in_markdown, in_latex in (
        ("Today", "**{}** (", r"\textbf{{{}}}"),
        ("Strong", r"{}\* (", r"{}\rlap{{$^{{*}}$}}"),
        ("Twin", "{}‡ (", r"{}\rlap{{$^{{\ddagger}}$}}"),
    ):
        truth = roc_auc_score(DIED, arms[name])
        assert float(rows[name]["Wing 0: auroc"]) == pytest.approx(truth)
        assert f"| {name} | " + in_markdown.format(f"{truth:.3f}") in markdown
        assert f"{name} & \\centering " + in_latex.format(f"{truth:.3f}") in latex
    assert "10.0% missing" in markdown


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "results"])
def test_the_latex_compiles_without_a_package_and_fits_its_pages(small, large, name, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    body = "\\clearpage\n".join(
        (out / f"{name}.tex").read_text("utf-8") for out in (small[2], large)
    )
    document = f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert not re.findall(r"Overfull.*|Float too large.*", result.stdout)


@pytest.mark.slow
def test_with_22_arms_nothing_overflows_and_the_committees_page_is_one_sheet(large):
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("google-chrome") or missing("Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.goto((large / "index.html").as_uri())
        wide = "[...document.querySelectorAll('.scroll')].some(x => x.scrollWidth > x.clientWidth)"
        assert not page.evaluate(wide)
        assert max(len(text) for text in page.locator(".measure > p").all_inner_texts()) < 900
        page.evaluate("document.body.replaceChildren(document.querySelector('.committee'))")
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_an_arm_that_wins_on_findings_but_flips_sides_is_not_simply_called_better(tmp_path):
    """Finding F1 is blind to side. Today's tool misses a third; the new one flips every side."""
    rows = ["findings,impression,Today,New"]
    for n in range(45):
        body = f"The heart measures {n} cm. The lungs show a left pleural effusion."
        today = "Left pleural effusion." if n % 3 else "Normal chest."
        rows.append(f"{body},Left pleural effusion.,{today},Right pleural effusion.")
    (table := tmp_path / "reports.csv").write_text("\n".join(rows))
    arguments = {"data": table, "protocol": "clean", "metrics": ["findings"]}
    arms = [
        {"name": x, "predictions": {"file": table, "columns": {"reply": x}}}
        for x in ("Today", "New")
    ]
    study = {
        "tasks": [{"task": "mimic_repsum", "args": arguments}],
        "arms": arms,
        "reference": "Today",
    }
    comparison = run_study(study | {"log_dir": tmp_path / "logs", "baselines": False})
    (finding,) = committee(comparison.report).findings
    assert finding.answer == "New is better than Today."
    assert finding.warning == "By the share with a clinical error, New is worse than Today."
    errors = finding.table.header.index("With a clinical error")
    assert {row[0]: row[errors][0] for row in finding.table.rows} == {
        "New": "1,000",
        "Today": "333",
    }
