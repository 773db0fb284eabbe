"""The same command again, and commands that differ a little."""

import json

import pytest
from support.chat import MODEL as CHAT
from support.chat import case_of, chat
from support.runs import figures, write_rows
from support.server import Turn

MODEL = "openai/gpt-4o"
ALL = list(range(6))


def states(paths):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def test_adding_a_model_leaves_the_old_cells_untouched(exam, command):
    first = command(exam.words())
    before = states(first.paths)
    assert exam.asked() == ALL
    again = command(exam.words("--max-connections", 3, "-T", "shots=0", "--limit", 99))
    assert (again.paths, exam.asked()) == (first.paths, [])
    more = command(exam.words(model=f"anthropic/claude-sonnet-4-5,{MODEL}"))
    assert [request["model"] for request in exam.requests] == ["claude-sonnet-4-5"] * 6
    assert states(first.paths) == before
    assert set(first.paths) < set(more.paths)
    assert MODEL not in command(exam.words(model="anthropic/claude-sonnet-4-5")).logs


@pytest.mark.slow
def test_an_errored_sample_of_a_successful_run_is_asked_again(exam, command):
    exam.write(24)
    exam.faults = lambda number: number == 7 and Turn(end=400)
    first = command(exam.words())
    assert (first.logs[MODEL].status, figures(first.logs[MODEL])["errored"]) == ("success", 1 / 24)
    assert "1 call failed" in first.output
    assert "Case" not in first.output
    exam.asked()
    command(exam.words())
    assert exam.asked() == [7]
    exam.faults = lambda number: None
    found = figures(command(exam.words()).logs[MODEL])
    assert exam.asked() == [7]
    assert (found["errored"], found["accuracy"]) == (0, pytest.approx(2 / 3))
    assert len(list(exam.logs.rglob("*.eval"))) == 3


@pytest.mark.slow
def test_whatever_changes_a_reply_gets_its_own_folder(exam, command, tmp_path):
    template = tmp_path / "wording.txt"
    seen = []

    def ran_anew(*more):
        result = command(exam.words(*more))
        assert len(result.paths) == 3
        assert result.paths[0].parent not in seen
        seen.append(result.paths[0].parent)
        return exam.asked()

    for wording in ("{question}\n{options}", "Think.\n{question}\n{options}"):
        template.write_text(wording)
        assert ran_anew("-T", f"template={template}") == ALL
    assert ran_anew("--epochs", 2) == sorted(ALL * 2)
    assert ran_anew("-M", "responses_api=true") == ALL
    assert ran_anew() == ALL
    exam.write(6, first=10)
    assert ran_anew() == list(range(10, 16))


@pytest.mark.slow
def test_a_command_keeps_the_template_that_it_started_with(exam, command, tmp_path):
    template = tmp_path / "wording.txt"
    template.write_text("{question}\n{options}")
    words = exam.words("-T", f"template={template}")
    exam.faults = lambda number: template.write_text("New {question}\n{options}") and None
    first = command(words)
    assert len({log.eval.metadata["signature"] for log in first.logs.values()}) == 1
    sent = [sample.messages[0].text for log in first.logs.values() for sample in log.samples]
    assert [text[:4] for text in sent] == ["Case"] * 18
    exam.asked()
    exam.faults = lambda number: None
    assert command(words).paths[0].parent != first.paths[0].parent
    assert [request["asked"][:4] for request in exam.requests] == ["New "] * 6


@pytest.mark.slow
def test_a_default_that_is_spelled_out_is_no_other_run(exam, command):
    words = ["run", "icu_mortality", "-T", "data=sample", "--model", MODEL, "--limit", 2]
    words += ["--log-dir", exam.logs]
    first = command(words)
    assert len(exam.asked()) == 2
    again = command([*words, "-T", "shots=0", "-T", "split=test"])
    assert (again.paths, exam.asked()) == (first.paths, [])


@pytest.mark.slow
def test_a_pilots_calls_are_not_repeated_and_its_logs_stay(exam, command):
    pilot = command(exam.words("--limit", 2))
    before, asked = states(pilot.paths), exam.asked()
    whole = command(exam.words())
    assert sorted(asked + exam.asked()) == ALL
    assert {figures(log)["n"] for log in whole.logs.values()} == {6}
    assert states(pilot.paths) == before
    assert command(exam.words("--limit", 2)).paths == pilot.paths


@pytest.mark.slow
def test_a_corrupt_log_is_set_aside(exam, command):
    path = command(exam.words()).paths[0]
    path.write_bytes(path.read_bytes()[:500])
    assert figures(command(exam.words()).logs[MODEL])["n"] == 6
    assert path.with_suffix(".corrupt").exists()


@pytest.mark.slow
def test_changed_predictions_are_scored_again(command, tmp_path):
    from inspect_clinical.icu.load import load_cohort

    samples, file = load_cohort("sample").samples("mortality", "test"), tmp_path / "risks.csv"
    words = ["run", "icu_mortality", "-T", "data=sample", "-T", "rows=all", "--limit", 12]
    words += ["--model", "baseline/predictions", "-M", f"file={file}", "--log-dir", tmp_path]
    for error in (0.25, 0.5):
        rows = [f"{name},{abs(y - error)},{y}\n" for name, y in samples["file", "label"].rows()]
        file.write_text("stay,prediction,y_true\n" + "".join(rows))
        assert figures(command(words).logs["baseline/predictions"])["brier"] == error**2


@pytest.mark.parametrize(
    ("fault", "share", "status"),
    [
        ((200, chat("")[1] | {"choices": []}), "errored", 1),
        (chat("Answer: B", read=256), "prompt_cut", 0),
    ],
    ids=["no reply", "cut prompt"],
)
def test_a_sample_that_the_server_spoilt_is_asked_again(fault, share, status, server, command):
    data = server.questions(6, lambda number: 400)
    words = ["run", "clinicbench_medqa", "-T", f"data={data}", "--model", CHAT]
    words += ["--log-dir", server.folder / "logs"]
    server.script = lambda request: fault if case_of(request) < 2 else "Answer: A"
    assert figures(command(words, status).logs[CHAT])[share] == pytest.approx(1 / 3)
    server.script, server.requests = lambda request: "Answer: A", []
    found = figures(command(words).logs[CHAT])
    assert sorted(map(case_of, server.requests)) == [0, 1]
    assert (found[share], found["accuracy"]) == (0, 1)


def test_adding_groups_asks_nothing_again(exam, command):
    rows = [json.loads(line) for line in exam.path.read_text().splitlines()]
    write_rows(exam.path, [row | {"Site": "NS"[n % 3 > 0]} for n, row in enumerate(rows)])
    first = command(exam.words()).logs[MODEL]
    assert exam.asked() == ALL
    grouped = command(exam.words("-T", "groups=Site"))
    assert exam.asked() == []
    log = grouped.logs[MODEL]
    assert (figures(log)["accuracy(Site=N)"], figures(log)["accuracy(Site=S)"]) == (0, 1)
    assert log.eval.metadata["signature"] == first.eval.metadata["signature"]
    assert command(exam.words("-T", "groups=Site")).paths == grouped.paths
