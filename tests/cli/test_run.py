import csv

import pytest
from click.testing import CliRunner
from support.server import Turn, model_server

from inspect_clinical.cli import main


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as handle:
        rows = list(csv.reader(handle))[1:]
    # Latency is the one figure that differs from run to run.
    return {tuple(row[:7]) for row in rows if row[2] != "median_seconds"}


@pytest.mark.slow
def test_run_ends_in_a_report_and_shards_give_the_same_one(tmp_path, monkeypatch):
    def invoke(*words):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    words = ["run", "clinicbench_ddi", "icu_mortality", "-T", "clinicbench:data=sample"]
    words += ["--model", "openai/gpt-4o,anthropic/claude-sonnet-4-5"]
    with model_server(lambda p: Turn(["DDI-effect", "DDI-false"][len(p) % 2]), monkeypatch):
        output = invoke(*words, "--log-dir", tmp_path / "whole")
        for shard in ("1/2", "2/2"):
            invoke(*words, "--log-dir", tmp_path / "parts", "-T", f"shard={shard}")
    page = tmp_path / "whole" / "report" / "index.html"
    assert output.rstrip().endswith(str(page))
    assert "needs credentials" in page.read_text("utf-8")
    assert str(tmp_path) not in page.read_text("utf-8")
    whole = results(page.parent)
    assert len({row[1] for row in whole}) == 4
    invoke("report", tmp_path / "parts", "--out", tmp_path / "joined")
    assert results(tmp_path / "joined") == whole
