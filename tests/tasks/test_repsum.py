import math
import re

import pytest
import transformers
from inspect_ai import eval as run_eval
from support import tiny
from support.runs import LEXICAL, figures, oracle, output, run_repsum, scores, scripted, write_rows

from inspect_clinical import ClinicalError, mimic_repsum
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers import text_metrics
from inspect_clinical.solvers.render import prompt_of


def prompts(task):
    sent = (prompt_of(task.dataset, sample) for sample in task.dataset)
    return [[{"role": m.role, "content": m.text} for m in turns] for turns in sent]


def numbered(tmp_path, references, **columns):
    rows = [
        {"findings": f"case {n}", "impression": text, **{k: v[n] for k, v in columns.items()}}
        for n, text in enumerate(references)
    ]
    return write_rows(tmp_path / "rows.jsonl", rows)


def by_number(replies):
    return scripted(lambda prompt: replies[int(re.search(r"case (\d+)", prompt)[1])])


def test_plain_prompts_and_targets_equal_lm_eval(tmp_path):
    rows = oracle("parser.jsonl")
    task = mimic_repsum(write_rows(tmp_path / "a.jsonl", rows), chat=False, metrics="rougeL")
    kept = [row for row in rows if len(row["target"]) >= 5]
    assert [prompt[0]["content"] for prompt in prompts(task)] == [r["plain_context"] for r in kept]
    assert [sample.target for sample in task.dataset] == [row["target"] for row in kept]
    assert task.metadata["excluded"] == len(rows) - len(kept) > 0


@pytest.mark.parametrize("chat", [True, False])
def test_shots_equal_lm_eval_and_are_drawn_before_the_filter(tmp_path, chat):
    expected = oracle("fewshot.json")
    texts = {"train": expected["train"], "test": ["no sections", *expected["test"][1:]]}
    rows = [{"extractive_notes_summ": t, "split": s} for s in texts for t in texts[s]]
    task = mimic_repsum(write_rows(tmp_path / "a.jsonl", rows), shots=2, chat=chat, metrics="bleu")
    kept = [i for i, text in enumerate(texts["test"]) if "impression" in text.lower()]
    plain = [[{"role": "user", "content": text}] for text in expected["plain"]]
    assert prompts(task) == [(expected["chat_multiturn"] if chat else plain)[i] for i in kept]
    if not chat:
        single = ["".join(m["content"] for m in turns) for turns in expected["chat_single_turn"]]
        assert [prompt[0]["content"] for prompt in prompts(task)] == [single[i] for i in kept]


@pytest.mark.slow
def test_a_run_gives_lm_evals_aggregates(tmp_path, monkeypatch):
    # The oracle's predictions were scored as they stand.
    monkeypatch.setattr("inspect_clinical.scorers.lm_eval.first_paragraph", str)
    rows = oracle("metrics.jsonl")
    data = numbered(tmp_path, [row["reference"] for row in rows])
    found = figures(run_repsum(by_number([row["prediction"] for row in rows]), data=data))
    for name in LEXICAL:
        expected = oracle("aggregate.json")[name]
        assert found[name] == pytest.approx(expected["mean"], abs=1e-9)
        assert found[f"{name}_n"] == expected["scored"]
        # lm-eval bootstraps it: 100,000 times, but only 100 for BLEU.
        tolerance = 0.1 if name == "bleu" else 0.005
        assert found[f"{name}_stderr"] == pytest.approx(expected["stderr"], rel=tolerance)
        width = found[f"{name}_ci_high"] - found[f"{name}_ci_low"]
        assert width == pytest.approx(2 * 1.96 * found[f"{name}_stderr"], rel=0.05)
    assert found["n"] + found["excluded"] == len(rows)


@pytest.mark.parametrize(
    ("protocol", "answer", "cut"),
    [("lm-eval", "Impression: Edema.", 1), ("clean", "Edema.\n\nNo effusion.", 0)],
)
def test_reasoning_is_never_scored_and_only_lm_eval_cuts(protocol, answer, cut):
    reply = "<think>Maybe\n\npneumonia.</think>\n\nImpression: Edema.\n\nNo effusion."
    log = run_repsum(scripted(lambda _: reply), {"limit": 2}, protocol=protocol)
    assert {score.answer for score in scores(log).values()} == {answer}
    assert figures(log)["cut"] == cut


def test_a_large_cut_share_is_warned_of(monkeypatch):
    warnings = []
    monkeypatch.setattr("inspect_clinical.tasks.scorer.logger.warning", warnings.append)
    run_repsum(scripted(lambda _: "Summary:\n\nEdema."), {"limit": 2})
    assert len(warnings) == 1
    assert "shortened 100%" in warnings[0]


def test_every_sample_is_accounted_for(tmp_path):
    replies = {
        "answered": "Normal chest.",
        "unreadable": "ok",
        "refused": output("Normal chest.", "content_filter"),
        "overflowed": output("Normal chest.", "model_length"),
        "truncated": output("<think>Normal chest.", "max_tokens"),
        "errored": RuntimeError("down"),
    }
    data = numbered(tmp_path, ["Normal chest."] * 6 + ["no"])
    log = run_repsum(by_number(list(replies.values())), data=data)
    assert [score.metadata["status"] for score in scores(log).values()] == list(replies)
    found = figures(log)
    assert sum(found[status] for status in Status) == pytest.approx(1)
    assert [found[name] for name in ("rougeL", "rougeL_n", "n", "excluded")] == [1, 1, 6, 1]


def test_epochs_do_not_narrow_an_interval():
    once, thrice = (
        figures(run_repsum("baseline/lead", {"epochs": epochs, "limit": 8})) for epochs in (1, 3)
    )
    assert thrice == pytest.approx(once)


def test_patients_are_resampled_whole_and_languages_reported(tmp_path):
    references = ["Normal chest."] * 10 + ["Kein Erguss."] * 10
    labels = {"patient": ["a"] * 10 + ["b"] * 10, "language": ["en"] * 10 + ["DE"] * 10}
    data = numbered(tmp_path, references, **labels)
    log = run_repsum(scripted(lambda _: "Normal chest."), data=data)
    found = figures(log)
    assert [found[f"rougeL{part}"] for part in ("_ci_low", "_ci_high", "_stderr")] == [0, 1, 0.5]
    assert [found["rougeL(language=en)"], found["rougeL(language=de)"]] == [1, 0]
    assert log.eval.metadata["language"] == "de, en"


@pytest.mark.parametrize("protocol", ["lm-eval", "clean"])
def test_shards_partition_the_same_prompts(protocol):
    def inputs(**arguments):
        task = mimic_repsum("sample", shots=3, protocol=protocol, metrics="bleu", **arguments)
        return list(zip((sample.id for sample in task.dataset), prompts(task), strict=True))

    parts = [pair for number in (1, 2, 3) for pair in inputs(shard=f"{number}/3")]
    assert sorted(parts, key=str) == sorted(inputs(), key=str)


def test_without_a_training_split_shots_come_from_other_patients(tmp_path):
    data = numbered(tmp_path, [f"Patient {p}." for p in "aabbcc"], patient="aabbcc")
    for sample in run_repsum("baseline/lead", data=data, shots=4).samples:
        examples = [message.text for message in sample.messages[:-1] if message.role == "assistant"]
        assert len(examples) == 4
        assert sample.target not in examples


def test_a_template_replaces_the_prompt_and_text_stays_text(tmp_path):
    (tmp_path / "t.txt").write_text('Reply as {"a": 1}: {findings}\n')
    data = write_rows(tmp_path / "a.jsonl", [{"findings": "{findings} \\1", "impression": "Clear"}])
    task = mimic_repsum(data, template=str(tmp_path / "t.txt"), metrics="bleu")
    assert prompts(task) == [[{"role": "user", "content": 'Reply as {"a": 1}: {findings} \\1'}]]


def test_the_signature_changes_with_what_moves_a_figure():
    def signature(**arguments):
        return mimic_repsum("sample", metrics="rougeL", **arguments).metadata["signature"]

    assert signature() == signature(shard="1/2") == signature(access="restricted")
    changes = [{}, {"protocol": "clean"}, {"chat": False}, {"split": "validation"}, {"shots": 1}]
    changes.append({"shots": 1, "seed": 1})
    assert len({signature(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": None}, "data=iu_xray.*data=sample"),
        ({"data": "nowhere.csv"}, "no such file"),
        ({"protocol": "cleen"}, "Use lm-eval or clean"),
        ({"split": "train"}, "Use test or validation"),
        ({"access": "public"}, "Use open or restricted"),
        ({"chat": "maybe"}, "chat=maybe.*true or false"),
        ({"shots": -1}, "shots=-1.*(0 or more|greater than or equal to 0)"),
        ({"shots": 99}, "only 16 rows"),
        ({"shard": "0/2"}, "like 2/8"),
        ({"shard": "99/99"}, "is empty"),
        ({"columns": "Body"}, "OUR_NAME=YOUR_COLUMN"),
        ({"columns": ["Body=findings"]}, "our name comes first"),
        ({"template": "Summarise {findings}"}, "is not a file"),
        ({"metrics": "meteor"}, "no metric meteor"),
        ({"metrics": ["bleu", "bleurt"], "bleurt_model": "nowhere"}, "bleurt cannot run"),
        ({"metrics": "F1-Radgraph"}, "fetch radgraph"),
    ],
)
def test_bad_input_stops_before_any_call(arguments, message):
    calls = []
    with pytest.raises(ClinicalError, match=message):
        run_repsum(scripted(calls.append), **arguments)
    assert not calls


def test_without_the_extra_the_log_says_what_is_left_out(monkeypatch):
    monkeypatch.setattr(text_metrics, "find_spec", lambda package: package != "torch")
    log = run_repsum("baseline/lead", {"limit": 2}, metrics=None)
    left_out = log.eval.metadata["metrics_left_out"]
    assert set(left_out) == {"bleurt", "bert_score", "F1-Radgraph"}
    assert all("[neural]" in reason for reason in left_out.values())
    assert left_out.keys().isdisjoint(figures(log))


@pytest.mark.slow
def test_all_seven_metrics_run_from_local_folders(tmp_path):
    folder = str(tiny.bert(tmp_path / "bert", transformers.BertForSequenceClassification))
    models = {"bert_score_model": folder, "bleurt_model": folder}
    models["radgraph_model"] = str(tiny.radgraph(tmp_path / "radgraph"))
    replies = ["Normal chest.", "Mild edema.", "     "]
    data = numbered(tmp_path, ["Normal chest."] * 3)
    log = run_repsum(by_number(replies), data=data, metrics=None, **models)
    found, same = figures(log), scores(log)["1"].value
    assert (same["bert_score"], same["F1-Radgraph"]) == pytest.approx((1, 1))
    # RadGraph raises on blank text, which costs that one value and nothing else.
    assert [found[f"{n}_n"] for n in ("rougeL", "bleurt", "bert_score", "F1-Radgraph")] == [
        3
    ] * 3 + [2]
    assert found["metric_failures"] == 1
    assert math.isnan(scores(log)["3"].value["F1-Radgraph"])
    described = log.eval.metadata["metric_models"].values()
    assert [text.startswith("another model") for text in described] == [True] * 3


def test_a_task_built_before_its_model_still_records_the_destination():
    log = run_eval(mimic_repsum("sample", metrics="rougeL"), model="baseline/nearest", limit=2)[0]
    assert log.eval.metadata["destination"] == {"host": "baseline", "permission": "in-process"}
    assert log.results.headline.metric == "rougeL"
