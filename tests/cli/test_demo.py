import csv
import re
import socket

import pytest
from click.testing import CliRunner

from inspect_clinical.cli import main
from inspect_clinical.tasks.index import TASKS


@pytest.mark.slow
def test_the_demo_reports_every_suite_offline_and_again(tmp_path, monkeypatch):
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    logs = []
    for _ in range(2):
        result = CliRunner().invoke(main, ["demo", "--out", str(tmp_path)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert result.output.rstrip().endswith(str(tmp_path / "index.html"))
        logs.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("logs/*/*.eval")})
    assert not attempts
    assert logs[0] == logs[1]
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as handle:
        rows = list(csv.DictReader(handle))
    cells = {(row["task"], row["arm"]) for row in rows}
    invented = {cell for cell in cells if cell[1].endswith("(invented)")}
    quick = {task: {*x.baselines} - {*x.slow_baselines} for task, x in TASKS.items()}
    assert cells - invented == {(task, f"baseline/{x}") for task in quick for x in quick[task]}
    assert len(logs[0]) == len(cells)
    assert "synthetic" in (tmp_path / "index.html").read_text("utf-8").lower()

    def best(metric):
        own = [row for row in rows if row["metric"] == metric and "invented" in row["arm"]]
        return max(own, key=lambda row: float(row["value"]))["arm"].split()[0]

    assert [best(x) for x in ("rougeL", "any_error", "finding_f1")] == ["Fluent", "Fluent", "Plain"]
    assert "Fluent model (invented) sounds more like the original" in result.stdout
    assert re.search(r"Risk model \(invented\) .* Current score \(invented\)", result.stdout)
    assert len(result.stdout.splitlines()) <= 10
