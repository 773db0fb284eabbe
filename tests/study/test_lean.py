"""A baseline's log from `run`, against the one that Inspect's own loop writes."""

import csv
import json
import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries
from support.runs import figures, run, scores, write_rows

import inspect_clinical
from inspect_clinical.baselines.provider import BaselineAPI
from inspect_clinical.cli import main
from inspect_clinical.comparison.logs import read_header
from inspect_clinical.solvers.render import prompt_of

LIMIT = 4
# What differs between any two runs.
CHANCE = {"uuid", "seconds", "time", "started_at", "completed_at", "total_time"}
CHANCE |= {"working_time", "eval_id", "run_id", "task_id", "created"}
# What only the loop has to say.
LOOP = {"events", "attachments", "input_context_tokens", "source"}
LOOP |= {"early_stopping", "config", "fit"}


def invoke(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def words_for(task, model, folder, **arguments):
    given = [x for pair in arguments.items() for x in ("-T", "{}={}".format(*pair))]
    return ["run", task, "--model", model, "--log-dir", folder, "--limit", LIMIT, *given]


def log_of(folder, model):
    (path,) = (x for x in folder.glob("*/*.eval") if read_header(x).header.eval.model == model)
    return path


def is_lean(log):
    return all([event.event for event in sample.events] == ["model"] for sample in log.samples)


def plain(record, *also):
    def kept(value):
        if isinstance(value, dict):
            dropped = {*CHANCE, *LOOP, *also, *(["id"] if "role" in value else [])}
            return {k: kept(v) for k, v in value.items() if k not in dropped}
        return [*map(kept, value)] if isinstance(value, list) else value

    # As text, since NaN is not equal to itself.
    return json.dumps(kept(record.model_dump(exclude_none=True)), sort_keys=True, indent=1).split(
        "\n"
    )


@pytest.mark.parametrize(
    ("task", "name", "arguments"),
    [
        ("mimic_repsum", "nearest", {"metrics": "rougeL,bleu,findings"}),
        ("icu_mortality", "logistic", {"access": "restricted"}),
        ("icu_length_of_stay", "constant", {}),
        ("clinicbench_medqa", "constant", {"structured": "true"}),
        ("clinicbench_hoc", "nearest", {}),
        ("clinicbench_treatment_recommendation", "nearest", {"shots": 1}),
    ],
)
def test_it_equals_inspects_own_log(task, name, arguments, tmp_path, command):
    model = f"baseline/{name}"
    made = command(words_for(task, model, tmp_path, data="sample", **arguments))
    ours = made.logs[model]
    given = ours.eval.task_args_passed
    theirs = run(task, model, {"limit": LIMIT, "log_dir": str(tmp_path / "loop")}, **given)
    theirs = read_eval_log(theirs.location, resolve_attachments=True)
    assert all(map(is_lean, made.logs.values()))
    assert not is_lean(theirs)
    assert len(ours.samples) == LIMIT
    # These suites make a prompt only when it is wanted.
    unmade = ["messages"] if task.startswith(("icu", "mimic")) else []
    assert plain(ours, *unmade) == plain(theirs, *unmade)
    assert ours.plan.config == theirs.plan.config
    paths = [Path(ours.location), Path(theirs.location)]
    lean, whole = (
        [plain(x, "message_count") for x in read_eval_log_sample_summaries(y)] for y in paths
    )
    assert sorted(lean) == sorted(whole)
    assert read_header(paths[0]).identity == read_header(paths[1]).identity


@pytest.mark.parametrize("task", ["icu_mortality", "clinicbench_medqa"])
def test_imported_replies_are_read_as_in_inspects_loop(task, tmp_path, command):
    built = getattr(inspect_clinical, task)(data="sample")
    samples = built.dataset[:LIMIT]
    first, second = ("Probability: 0.2", "Probability: 0.9")
    if task == "clinicbench_medqa":
        first, second = "Answer: A", "Answer: B"
    # Only its prompt shows that the last reply goes on to another case.
    echo = prompt_of(built.dataset, samples[-1])[-1].text.partition("\n")[0]
    replies = [first, "", "I cannot tell.", f"{first}\n\n{echo}\n\n{second}"]
    rows = [{"id": x.id, "reply": reply} for x, reply in zip(samples, replies, strict=True)]
    model, file = "baseline/predictions", write_rows(tmp_path / "replies.jsonl", rows)
    words = [*words_for(task, model, tmp_path, data="sample"), "-M", f"file={file}"]
    ours = command(words).logs[model]
    theirs = run(task, model, {"limit": LIMIT, "model_args": {"file": file}}, data="sample")
    assert is_lean(ours)
    assert plain(ours.results) == plain(theirs.results)
    found = [scores(ours)[x.id] for x in samples]
    assert [*map(plain, found)] == [plain(scores(theirs)[x.id]) for x in samples]
    assert found[1].metadata["status"] == "abstained"
    assert found[3].answer == found[0].answer


def test_every_command_takes_it(tmp_path):
    logs, model = tmp_path / "logs", "baseline/lead"
    words = words_for("mimic_repsum", model, logs, data="sample", metrics="rougeL")
    invoke(*words)
    path = log_of(logs, model)
    before, written = read_eval_log(path), path.stat().st_mtime_ns
    assert is_lean(before)
    assert f"{model}: done already" in invoke(*words)
    assert log_of(logs, model).stat().st_mtime_ns == written

    with (logs / "report/results.csv").open(encoding="utf-8-sig") as handle:
        rows = {(row["model"], row["metric"]): row for row in csv.DictReader(handle)}
    assert float(rows[model, "rougeL"]["value"]) == pytest.approx(figures(before)["rougeL"], 1e-4)

    invoke("export", path, "--out", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as handle:
        replies = {row["id"]: row["reply"] for row in csv.DictReader(handle)}
    assert replies == {x.id: x.output.completion for x in before.samples}

    invoke("review", path, "--baselines", "--out", tmp_path / "sheet.xlsx")
    invoke("rescore", path, "-T", "metrics=rougeL,bleu", "--out", tmp_path / "again.eval")
    after = figures(read_eval_log(tmp_path / "again.eval"))
    assert after["rougeL"] == figures(before)["rougeL"]
    assert after["bleu"] > 0


def test_a_sample_that_raises_is_logged_as_inspect_logs_it(exam, command, monkeypatch):
    generate = BaselineAPI.generate

    async def failing(self, input, *args, **kwargs):
        if "Case 2" in input[-1].text:
            raise RuntimeError("broken")
        return await generate(self, input, *args, **kwargs)

    monkeypatch.setattr(BaselineAPI, "generate", failing)
    log = command(exam.words(model="baseline/constant"), status=1).logs["baseline/constant"]
    assert sorted(x.metadata["status"] for x in scores(log).values()) == [
        *["answered"] * 5,
        "errored",
    ]
    monkeypatch.setattr(BaselineAPI, "generate", generate)
    command(exam.words(model="baseline/constant"))
    assert figures(read_eval_log(log_of(exam.logs, "baseline/constant")))["answered"] == 1


def test_ctrl_c_stops_it_at_once_and_leaves_no_file(exam, command, monkeypatch):
    generate, asked = BaselineAPI.generate, []

    async def interrupted(self, *args, **kwargs):
        asked.append(args)
        if len(asked) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return await generate(self, *args, **kwargs)

    monkeypatch.setattr(BaselineAPI, "generate", interrupted)
    command(exam.words(model="baseline/constant"), status=130)
    assert len(asked) == 2
    assert not list(exam.logs.rglob("*.eval"))
