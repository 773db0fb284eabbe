from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import get_model
from support.runs import figures, run_repsum
from support.server import Turn, model_server

from inspect_clinical.cli import main


def rescored(location, *arguments):
    result = CliRunner().invoke(main, ["rescore", str(location), *arguments])
    assert result.exit_code == 0, result.output
    return read_eval_log(result.output.split("Wrote ")[1].strip())


def test_rescoring_needs_no_model_and_changes_no_figure(monkeypatch):
    with monkeypatch.context() as patch, model_server(lambda p: Turn(p[20:70]), patch):
        log = run_repsum(get_model("openai/gpt-4o", memoize=False), {"limit": 9}, protocol="clean")
    expected = figures(log)
    log.samples.reverse()
    write_eval_log(log, log.location)
    before = Path(log.location).read_bytes()
    again = rescored(log.location)
    assert figures(again) == expected
    assert again.eval.metadata["signature"] == log.eval.metadata["signature"]
    assert Path(log.location).read_bytes() == before


def test_an_unscored_run_can_be_scored_later_with_other_metrics():
    expected = figures(run_repsum("baseline/lead", {"limit": 5}))
    log = run_repsum("baseline/lead", {"limit": 5, "score": False}, metrics="rouge1")
    assert figures(rescored(log.location, "-T", "metrics=bleu"))["bleu"] == expected["bleu"]


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 SECRET"])
def test_a_damaged_log_is_named(tmp_path, content):
    (tmp_path / "a.eval").write_bytes(content)
    result = CliRunner().invoke(main, ["rescore", str(tmp_path / "a.eval")])
    assert result.exit_code == 1
    assert "a.eval is not a whole Inspect log" in result.output
