import math
from types import SimpleNamespace

import pytest
from inspect_ai.model import get_model
from support.icu_ward import ward, ward_rows
from support.runs import figures, run, scripted

import inspect_clinical
from inspect_clinical import ClinicalError
from inspect_clinical.icu.cohort import subsample
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.terms import TASKS
from inspect_clinical.solvers.render import prompt_of
from inspect_clinical.tasks import index
from inspect_clinical.tasks.icu import SYNTHETIC_ROWS, load
from inspect_clinical.tasks.prompt import shuffled


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("ward"))


def dataset(task, data, **arguments):
    return getattr(inspect_clinical, f"icu_{task}")(data=str(data), **arguments).dataset


def prompts(task, data, **arguments):
    samples = dataset(task, data, **arguments)
    return {s.id: [message.text for message in prompt_of(samples, s)] for s in samples}


def ids(task, data, **arguments):
    return [sample.id for sample in dataset(task, data, **arguments)]


def test_the_subsample_is_the_start_of_the_shared_order(cohort):
    samples = cohort.samples("decompensation", "test")
    order = [item.id for item in shuffled(SimpleNamespace(id=name) for name in samples["id"])]
    assert subsample(samples.reverse(), None)["id"].to_list() == order
    assert ids("decompensation", cohort.folder, rows="all") == order
    assert ids("decompensation", cohort.folder, rows=30, seed=7) == order[:30]
    assert ids("decompensation", cohort.folder, rows=30, shard="2/4") == order[1:30:4]


def test_length_of_stay_asks_for_what_its_label_counts():
    """The reference counts to the recorded discharge, which may be hours after a death."""
    task = inspect_clinical.icu_length_of_stay(data="sample", rows=1)
    prompt = prompt_of(task.dataset, task.dataset[0])[-1].text
    assert "until the recorded end of this patient's ICU stay" in prompt
    assert "or death" not in prompt
    assert task.metadata["prompt_version"] == 2


def test_default_sizes(tmp_path):
    stays, events = ward_rows(patients=4)
    stays[1] |= {"los_hours": 11_000, "mortality": 0, "death_hours": ""}
    long = ward(tmp_path, stays, events).folder
    assert (len(ids("decompensation", long)), len(ids("length_of_stay", long))) == (10_000, 5000)
    assert len(ids("decompensation", "sample")) == SYNTHETIC_ROWS
    assert len(ids("mortality", "sample")) == len(
        load_cohort("sample").samples("mortality", "test")
    )


def test_only_the_prompts_that_run_are_rendered(cohort, monkeypatch):
    rendered, sent, render = set(), [], load.render

    def counted(window, *rest):
        rendered.add(text := render(window, *rest))
        return text

    monkeypatch.setattr(load, "render", counted)
    model = scripted(lambda text: sent.append(text) or "0.5")
    log = run("icu_decompensation", model, {"limit": 3}, data=str(cohort.folder))
    assert len(rendered) == len(sent) == 3
    assert sorted(sent) == sorted(sample.messages[0].text for sample in log.samples)
    assert all(any(record in text for text in sent) for record in rendered)


@pytest.mark.parametrize("format", ["hourly", "summary"])
def test_no_label_or_later_reading_reaches_a_prompt(cohort, tmp_path, format):
    stays, events = ward_rows()
    for stay in (stay for stay in stays if stay["split"] == "test"):
        stay["mortality"] = 1 - stay["mortality"]
        stay["phenotype_shock"] = 1 - stay["phenotype_shock"]
        stay["death_hours"] = stay["los_hours"] if stay["mortality"] else ""
    flipped = ward(tmp_path / "flipped", stays, events).folder
    assert prompts("phenotyping", flipped, format=format) == prompts(
        "phenotyping", cohort.folder, format=format
    )
    for stay in (stay for stay in stays if stay["split"] == "test"):
        stay["los_hours"] += 5
        stay["death_hours"] = stay["los_hours"] if stay["mortality"] else ""
        events.append([stay["stay"], 48.01, "Heart rate", 9999, "/min"])
        events.append([stay["stay"], 48.99, "Heart rate", 9999, "/min"])
    longer = ward(tmp_path / "longer", stays, events).folder
    for task in TASKS[:3]:
        before, after = (
            prompts(task, data, format=format, shots=1, rows=100)
            for data in (cohort.folder, longer)
        )
        assert len(before.keys() & after.keys()) > 10
        for name in before.keys() & after.keys():
            if task == "mortality" or int(name.rpartition("_h")[2]) <= 48:
                assert before[name] == after[name]
            else:
                assert "9999" in after[name][-1]


def test_shots_are_training_samples_with_their_outcomes(cohort, tmp_path):
    (tmp_path / "t.txt").write_text("{record}")
    options = {"shots": 2, "template": str(tmp_path / "t.txt")}
    training = {
        load.render(cohort.window(row["stay"], 48), "hourly", 8000): row["label"]
        for row in cohort.samples("mortality", "train").iter_rows(named=True)
    }
    found = prompts("mortality", cohort.folder, **options)
    for turns in found.values():
        assert len(turns) == 5
        assert turns[1:4:2] == [f"Probability: {training[text]}" for text in turns[:4:2]]
        assert turns[4] not in training
    assert prompts("mortality", cohort.folder, shard="2/3", **options).items() <= found.items()
    assert prompts("mortality", cohort.folder, seed=1, **options) != found


def test_groups_hold_age_bands_and_no_age(cohort):
    ages = dict(cohort.stays.select("stay", "age").iter_rows())
    bands = {17: "under 18", 44.9: "18-44", 45: "45-64", 70: "65-79", 90: "80+", None: "unknown"}
    samples = [
        s
        for split in ("test", "validation")
        for s in dataset("mortality", cohort.folder, split=split)
    ]
    assert {(ages[s.id], s.metadata["groups"]["age"]) for s in samples} == set(bands.items())
    assert {s.metadata["groups"]["sex"] for s in samples} == {"F", "M"}


def test_the_record_and_wording_are_in_the_signature_and_the_subsample_is_not(cohort):
    def signature(**arguments):
        task = inspect_clinical.icu_mortality(data=str(cohort.folder), **arguments)
        return task.metadata["signature"]

    assert signature() == signature(rows=3, resample="row")
    assert len({signature(), signature(format="summary"), signature(budget=3000)}) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": None}, r"MIMIC-III is not on this machine.*challenge_2012.*mimic_iii_demo"),
        ({"rows": [10, 0]}, "rows=10,0.*without commas, or rows=all"),
        ({"rows": 0}, "1 or more"),
        ({"format": "table"}, "Use hourly or summary"),
        ({"resample": "stay"}, "Use patient or row"),
        ({"budget": 100}, r"budget=100 must be a whole number, \d+ or more"),
        ({"shots": 500}, "only .* rows can serve as examples"),
    ],
)
def test_bad_arguments_stop_the_task(arguments, message):
    with pytest.raises(ClinicalError, match=message):
        inspect_clinical.icu_mortality(**{"data": "sample"} | arguments)


@pytest.mark.parametrize(
    ("model", "message"),
    [("linear", "not a baseline of icu_mortality"), ("predictions", "needs -M file=PATH")],
)
def test_a_baseline_that_cannot_answer_stops_the_run(model, message):
    with pytest.raises(ClinicalError, match=message):
        run("icu_mortality", get_model(f"baseline/{model}", memoize=False), data="sample")


def test_a_cohort_with_only_test_stays_can_score_a_language_model(tmp_path):
    stays, events = ward_rows(patients=6)
    data = ward(tmp_path, [stay | {"split": "test"} for stay in stays], events).folder
    log = run("icu_mortality", scripted(lambda text: ""), data=str(data))
    assert figures(log)["brier"] == 0.25
    assert math.isnan(figures(log)["auroc_answered"])
    assert not log.eval.metadata["has_training_split"]
    with pytest.raises(ClinicalError, match="no training samples"):
        run("icu_mortality", "baseline/constant", data=str(data))


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_each_task_runs_on_the_mimic_demo_and_is_in_the_index(real_data, task):
    log = run(f"icu_{task}", "baseline/constant", {"limit": 18}, data="mimic_iii_demo")
    assert (log.status, figures(log)["answered"], figures(log)["filled"]) == ("success", 1, 0)
    assert log.eval.metadata["data"]["name"] == "mimic_iii_demo"
    assert "logistic" in index.TASKS[f"icu_{task}"].baselines


def test_cached_replies_do_not_outlive_a_prediction_file(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    stay, path = ids("mortality", cohort.folder, rows=1)[0], tmp_path / "p.csv"
    for risk in ("0.2", "0.7"):
        path.write_text(f"stay,prediction\n{stay},{risk}\n")
        model = get_model("baseline/predictions", file=str(path), memoize=False)
        log = run("icu_mortality", model, {"cache": True}, data=str(cohort.folder), rows=1)
        assert log.samples[0].scores["icu"].answer == risk
    assert any((tmp_path / "cache").iterdir())
