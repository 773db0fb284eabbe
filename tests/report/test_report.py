"""From real logs to the report's files."""

import csv
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai import Task
from inspect_ai import eval as run_eval
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from markdown_it import MarkdownIt
from support.needs import missing
from support.runs import figures, output, run, run_repsum, scripted, write_rows

from inspect_clinical.cli import main

MARKER = "ZQXMARKER"
HOSTILE = r"=1+1<script>alert(1)</script>|**b**\input{x}&_%"


def report(out, *logs):
    result = CliRunner().invoke(main, ["report", *map(str, logs), "--out", str(out)])
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def table(out, name="results.csv"):
    with (out / name).open(encoding="utf-8", newline="") as handle:
        return list(csv.DictReader(handle))


def write_ward(folder):
    folder.mkdir()
    stays, events = [], []
    for n in range(120):
        ids = {"stay": f"{MARKER}-s{n}"}
        stays.append(
            {
                **ids,
                "patient": f"{MARKER}-p{n}",
                "split": "test" if n < 70 else "train" if n < 100 else "validation",
                "age": 30 if n < 4 else 70,
                "sex": "FM"[n % 2],
                "los_hours": 50 + n,
                "mortality": int(n % 3 == 0),
                "phenotype_common": n % 2,
                "phenotype_rare": int(n % 25 == 0),
            }
        )
        events.append({**ids, "hours": 1, "variable": MARKER, "value": 20 * (n % 3 == 0) + n % 31})
    write_rows(folder / "stays.jsonl", stays)
    write_rows(folder / "events.jsonl", events)
    return str(folder)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Logs of a hospital's own data, with a marker in every private place, and their report."""
    root = tmp_path_factory.mktemp(MARKER)
    options = {"log_dir": str(root / "logs")}
    rows = [
        {
            "id": f"{MARKER}-{n}",
            "patient": f"{MARKER}-p{n}",
            # The second smallest group is withheld too, to hide the smallest.
            "language": "rarish" if n < 3 else "second" if n < 14 else HOSTILE,
            "findings": f"{MARKER} case {n}",
            "impression": f"{MARKER} normal chest {n % 3}",
            "question": f"{MARKER} {n}?",
            "answer": ["yes", "no"][n % 2],
        }
        for n in range(27)
    ]
    data, ward = write_rows(root / "reports.jsonl", rows), write_ward(root / "ward")
    (root / "template.txt").write_text(MARKER + " {findings}")

    def says(text, name="model"):
        return scripted(lambda p: RuntimeError(p) if "case 7" in p else f"{MARKER}\n{text}", name)

    repsum = {"data": data, "template": str(root / "template.txt")}
    private = {**options, "system_message": MARKER}
    logs = [
        run_repsum(says("normal chest", "<img src=x>|**b**&_%$"), options, **repsum),
        run_repsum(says("edema", f"{root}/weights/tuned"), private, **repsum),
        run(
            "clinicbench_drug_interaction",
            says("Answer: yes\nConfidence: 80%"),
            options,
            data=data,
            confidence=True,
        ),
        run("icu_mortality", says("Probability: 0.3"), options, data=ward),
        run("icu_mortality", "baseline/logistic", options, data=ward),
        run("icu_length_of_stay", "baseline/linear", options, data=ward, rows=40),
        run("icu_phenotyping", says("common: 0.4"), options, data=ward),
    ]
    return logs, root / "out", report(root / "out", root / "logs")


@pytest.mark.slow
def test_no_output_holds_a_prompt_a_reply_an_id_or_a_path(site):
    logs, out, _ = site
    assert all(MARKER in str(log.samples[0].id) + log.samples[0].messages[-2].text for log in logs)
    files = {path.name: path.read_text("utf-8") for path in out.iterdir()}
    assert set(files) == {
        "index.html",
        "results.csv",
        "results.md",
        "results.tex",
        "comparisons.csv",
        *("table.tex", "table.md", "table.csv", "study.yaml"),
    }
    for name, text in files.items():
        assert MARKER.lower() not in text.lower(), name
        assert "mockllm/tuned" in text.replace(r"\allowbreak{}", ""), name
        for small in ("rarish", "18-44", "=rare", ">rare<"):
            assert small not in text, (name, small)


@pytest.mark.slow
def test_the_report_gives_the_logs_own_figures(site):
    logs, out, _ = site
    rows = table(out)
    assert list(rows[0])[:7] == ["task", "model", "metric", "value", "ci_low", "ci_high", "n"]
    assert list(rows[0])[-1] == "arm"
    for log in (logs[0], *logs[2:]):
        expected, task = figures(log), log.eval.metadata["task"]
        ours = {r["metric"]: r for r in rows if (r["task"], r["model"]) == (task, log.eval.model)}
        assert {log.eval.metadata["headline"], "answered", "errored"} <= ours.keys()
        for name in ours.keys() & expected.keys():
            for column, suffix in (("value", ""), ("ci_low", "_ci_low"), ("ci_high", "_ci_high")):
                if name + suffix in expected:
                    found = float(ours[name][column] or "nan")
                    assert found == pytest.approx(expected[name + suffix], nan_ok=True), name


@pytest.mark.slow
def test_verdicts_reach_every_format(site):
    _, out, terminal = site
    rows = table(out, "comparisons.csv")
    assert ",".join(rows[0]).startswith(
        "task,metric,model_a,model_b,difference,ci_low,ci_high,p_holm,verdict"
    )
    assert list(rows[0])[17:21] == ["arm_a", "arm_b", "within_margin", "n_needed"]
    (row,) = (row for row in rows if row["metric"] == "auroc")
    assert (row["model_b"], row["verdict"]) == ("baseline/logistic", "b_better")
    assert float(row["difference"]) < 0
    for text in (terminal, (out / "index.html").read_text(), (out / "results.md").read_text()):
        assert "baseline/logistic is best" in text
    assert r"worse than baseline/logistic" in (out / "results.tex").read_text()


def elements(html):
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(html)
    return tags, "".join(text)


@pytest.mark.slow
def test_names_stay_text(site):
    _, out, _ = site
    rendered = MarkdownIt().enable("table").render((out / "results.md").read_text())
    for html in ((out / "index.html").read_text(), rendered):
        tags, text = elements(html)
        assert tags.isdisjoint({"script", "img"})
        assert HOSTILE in text
        assert "mockllm/<img src=x>|**b**&_%$" in text
    for name in ("results.tex", "table.tex"):
        tex = (out / name).read_text().replace(r"\allowbreak{}", "")
        assert r"img src=x\textgreater{}\textbar{}{*}{*}b{*}{*}\&\_\%\$" in tex
    for name in ("results.csv", "comparisons.csv", "table.csv"):
        cells = [cell for row in table(out, name) for cell in row.values()]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


@pytest.mark.slow
def test_the_page_opens_in_chromium_without_an_error_or_a_request(site):
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("google-chrome") or missing("Chromium")
    address, events = (site[1] / "index.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        for kind in ("console", "pageerror", "request", "dialog"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.goto(address)
        assert page.locator(".committee ~ h2").first.inner_text() == "Verdicts"
        assert page.locator(".plots svg").count() == 5
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert events == [address]


@pytest.mark.slow
def test_four_shards_give_the_figures_of_one_run(tmp_path):
    for shard in (None, "1/4", "2/4", "3/4", "4/4"):
        folder = tmp_path / ("shards" if shard else "whole")
        run_eval(
            "inspect_clinical/mimic_repsum",
            model=["baseline/lead", "baseline/nearest"],
            task_args={"data": "sample", "metrics": "rougeL", "shard": shard},
            log_dir=str(folder),
        )
        if shard == "2/4":
            assert "is missing shard 3/4 and 4/4" in report(tmp_path / "part", folder)
    assert "missing" not in report(tmp_path / "a", tmp_path / "shards")
    report(tmp_path / "b", tmp_path / "whole")
    for name in ("results.csv", "comparisons.csv"):
        assert table(tmp_path / "a", name) == table(tmp_path / "b", name)
    assert all("SYNTHETIC" in path.read_text() for path in (tmp_path / "a").iterdir())


@pytest.mark.slow
def test_retries_are_joined_and_other_settings_kept_apart(tmp_path):
    options = {"log_dir": str(tmp_path / "logs"), "limit": 6}
    good = run_repsum(scripted(lambda _: "No acute abnormality."), options)
    run_repsum(scripted(lambda _: RuntimeError("down")), options)
    run_repsum(scripted(lambda _: output("Edema.")), {**options, "max_tokens": 9})
    unfinished = run_repsum("baseline/lead", options, protocol="clean")
    unfinished.status, unfinished.samples = "cancelled", unfinished.samples[:4]
    write_eval_log(unfinished, unfinished.location)
    terminal = report(tmp_path / "out", tmp_path / "logs")
    assert "baseline/lead is unfinished: 2 of 6" in terminal
    rows = [row for row in table(tmp_path / "out") if row["metric"] == "rougeL"]
    assert [(row["variant"].split(",")[0], row["model"], row["n"]) for row in rows] == [
        ("protocol=clean", "baseline/lead", "4"),
        ("protocol=lm-eval", "mockllm/model (max_tokens=256)", "6"),
        ("protocol=lm-eval", "mockllm/model (max_tokens=9)", "6"),
    ]
    assert float(rows[1]["value"]) == pytest.approx(figures(good)["rougeL"])
    assert {row["model_a"] for row in table(tmp_path / "out", "comparisons.csv")} == {
        rows[1]["model"]
    }


def test_runs_that_differ_in_their_prompt_are_paired_as_arms(tmp_path):
    options = {"log_dir": str(tmp_path / "logs"), "limit": 6}
    logs = [
        run_repsum(scripted(lambda _, text=reply: text), options, metrics="rougeL", shots=shots)
        for shots, reply in ((0, "No acute abnormality."), (1, "Edema."))
    ]
    assert "cannot be compared" not in report(tmp_path / "out", tmp_path / "logs")
    (pair,) = table(tmp_path / "out", "comparisons.csv")
    assert (pair["arm_a"], pair["arm_b"]) == ("mockllm/model (shots=0)", "mockllm/model (shots=1)")
    none, one = (figures(log)["rougeL"] for log in logs)
    assert none != one
    assert (float(pair["difference"]), pair["n"]) == (pytest.approx(none - one), "6")


def test_bad_inputs_are_named_and_the_rest_is_reported(tmp_path):
    logs, empty = tmp_path / "logs", tmp_path / "empty"
    empty.mkdir()
    good = run_repsum("baseline/lead", {"log_dir": str(logs), "limit": 3})
    foreign = run_eval(Task([Sample("x")]), model=scripted(str), log_dir=str(logs))[0]
    (logs / "cut.eval").write_bytes(Path(good.location).read_bytes()[:900])
    (logs / "notes.json").write_text(json.dumps([MARKER]))
    terminal = report(tmp_path / "out", logs, empty, tmp_path / "absent")
    for name in (Path(foreign.location).name, "cut.eval", "notes.json", "empty", "absent"):
        assert re.search(f"Passed over: .*{re.escape(name)}", terminal)
    assert MARKER not in terminal
    assert {row["model"] for row in table(tmp_path / "out")} == {"baseline/lead"}

    result = CliRunner().invoke(main, ["report", str(empty), "--out", str(tmp_path / "none")])
    assert (result.exit_code, (tmp_path / "none").exists()) == (1, False)
    assert "nothing to report" in result.output


@pytest.mark.slow
def test_namesakes_on_two_servers_and_a_dead_model_are_not_misreported(tmp_path):
    options = {"log_dir": str(tmp_path / "logs"), "limit": 20}
    for port, reply in ((1, "No acute abnormality."), (2, "Edema.")):
        log = run_repsum(scripted(lambda _, text=reply: text), options, metrics="rougeL")
        log.eval.model_base_url = f"http://localhost:{port}"
        write_eval_log(log, log.location)
    assert CliRunner().invoke(main, ["rescore", log.location, "-T", "metrics=bleu"]).exit_code == 0
    run_repsum(scripted(lambda _: RuntimeError("401"), "dead"), options, metrics="rougeL")
    run_repsum("baseline/lead", options, metrics="rougeL")
    report(tmp_path / "out", tmp_path / "logs")
    rows = [row for row in table(tmp_path / "out") if "(server=" in row["model"]]
    assert sorted(r["metric"] for r in rows if r["ci_low"]) == ["bleu", "rougeL", "rougeL"]
    dead = [r for r in table(tmp_path / "out", "comparisons.csv") if r["model_a"] == "mockllm/dead"]
    assert {row["verdict"] for row in dead} == {"cannot_tell"}
    assert any("every call" in row["note"] for row in dead)
