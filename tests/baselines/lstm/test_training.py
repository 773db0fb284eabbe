import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import log_loss
from support.icu_ward import ward, ward_rows
from support.needs import FIXTURES

from inspect_clinical import ClinicalError
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.baselines.lstm import batches, network, training
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import TASKS

MULTITASK = "multitask-channel-lstm"


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """Call it to forget every fit and checkpoint."""

    def empty():
        folder = tmp_path / f"cache{len(list(tmp_path.glob('cache*')))}"
        folder.mkdir()
        monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(folder))
        return folder

    empty()
    return empty


def same(one, other):
    return one.card.chosen == other.card.chosen and all(
        np.array_equal(array, other.arrays[key]) for key, array in one.arrays.items()
    )


def interrupted(monkeypatch, after, *arguments):
    """Start a fit, and press Ctrl-C after some steps."""
    step, steps = training.Training._step, []

    def counted(*given):
        if len(steps) == after:
            raise KeyboardInterrupt
        steps.append(1)
        return step(*given)

    with monkeypatch.context() as patch:
        patch.setattr(training.Training, "_step", counted)
        with pytest.raises(KeyboardInterrupt):
            fitted(*arguments)


@pytest.mark.parametrize(
    ("name", "task", "seconds"),
    [(MULTITASK, "mortality", 60), (MULTITASK, "mortality", 0), ("lstm", "mortality", 0)],
)
def test_a_resumed_fit_equals_an_undisturbed_one(
    cohort, tiny, fresh, monkeypatch, capsys, name, task, seconds
):
    # An epoch has three steps.
    arguments = name, task, cohort, tiny | {"epochs": 3, "batch_size": 12}
    undisturbed = fitted(*arguments)
    cache = fresh()
    monkeypatch.setattr(training, "_SECONDS_BETWEEN_CHECKPOINTS", seconds)
    interrupted(monkeypatch, 4, *arguments)
    assert [path.name for path in cache.glob("**/*.scratch/*")] == ["checkpoint.safetensors"]
    capsys.readouterr()
    resumed = fitted(*arguments)
    shown = capsys.readouterr().err
    assert "Resuming in epoch 2" in shown
    assert "Epoch 1," not in shown
    assert same(resumed, undisturbed)
    assert not list(cache.glob("**/*.scratch"))


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-4] + b"oops"])
def test_a_damaged_checkpoint_is_not_used(cohort, tiny, fresh, monkeypatch, capsys, damage):
    arguments = "lstm", "mortality", cohort, tiny | {"epochs": 2}
    undisturbed = fitted(*arguments)
    cache = fresh()
    interrupted(monkeypatch, 1, *arguments)
    (path,) = cache.glob("**/checkpoint.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    assert same(fitted(*arguments), undisturbed)
    assert "Starting again" in capsys.readouterr().err


def test_the_seed_alone_decides_and_the_global_generator_is_left_alone(cohort, tiny, fresh):
    first = fitted(MULTITASK, "mortality", cohort, tiny)
    fresh()
    before = torch.manual_seed(5).get_state()
    assert same(fitted(MULTITASK, "mortality", cohort, tiny), first)
    assert torch.equal(torch.get_rng_state(), before)
    assert not same(fitted(MULTITASK, "mortality", cohort, tiny | {"seed": 1}), first)


def test_weights_come_from_the_training_split_and_their_choice_from_validation(tmp_path, tiny):
    def fit(split):
        stays, events = ward_rows()
        moved = [stay for stay in stays if stay["split"] == split]
        for stay in moved:
            stay |= {"mortality": 0, "death_hours": "", "phenotype_shock": 1, "los_hours": 95}
        names = {stay["stay"] for stay in moved}
        events = [[*r[:3], 300, r[4]] if r[0] in names and r[4] else r for r in events]
        return fitted(MULTITASK, "mortality", ward(tmp_path / str(split), stays, events), tiny)

    plain, validation = fit(None), fit("validation")
    assert same(fit("test"), plain)
    assert not same(fit("train"), plain)
    assert validation.card.chosen["validation_loss"] != plain.card.chosen["validation_loss"]
    for key, array in plain.arrays.items():
        assert np.array_equal(validation.arrays[key], array)


def test_it_stops_early_and_keeps_each_tasks_best_epoch(cohort, tiny, capsys):
    given = tiny | {"epochs": 60, "patience": 2, "learning_rate": 0.2, "stay_output": "hours"}
    chosen = fitted("multitask-lstm", "mortality", cohort, given).card.chosen
    shown = capsys.readouterr().err
    assert len(chosen["training_loss"]) == max(chosen["epoch"].values()) + 2 < 60
    assert len(set(chosen["epoch"].values())) > 1
    for task in TASKS:
        rows, curve = cohort.samples(task, "validation"), chosen["validation_loss"][task]
        found = fitted("multitask-lstm", task, cohort, given).predict(task, cohort, rows)
        labels = rows["label"].to_numpy()
        if task == "length_of_stay":
            loss = np.mean((np.log1p(found) - np.log1p(labels)) ** 2)
        else:
            loss = log_loss(labels.ravel(), found.ravel())
        assert curve[chosen["epoch"][task] - 1] == min(curve) == pytest.approx(loss, abs=1e-4)
    assert "Fitting" not in capsys.readouterr().err
    assert shown.count("validation loss") == len(chosen["training_loss"])


def test_the_loss_is_the_papers_weighted_sum_with_labels_repeated(cohort, tiny):
    # One batch, and a step too small to move the weights that gave its loss.
    given = tiny | {"dropout": 0, "learning_rate": 1e-12, "alpha": 0.3, "stay_output": "hours"}
    expected = 0
    for task, weight in zip(TASKS, (0.2, 1, 1.5, 1), strict=True):
        model, rows = fitted(MULTITASK, task, cohort, given), cohort.samples(task, "train")
        share = pl.lit(1.0)
        if task in ("mortality", "phenotyping"):
            count = pl.col("hours").ceil().cast(pl.Int64)
            rows = rows.with_columns(count=count, hour=pl.int_ranges(1, count + 1)).explode("hour")
            rows = rows.with_columns(hours=pl.min_horizontal("hour", "hours"))
            share = 0.3 / pl.col("count") + 0.7 * (pl.col("hour") == pl.col("count"))
        p, y = model.predict(task, cohort, rows), rows["label"].to_numpy()
        if task == "length_of_stay":
            losses = (np.log1p(p) - np.log1p(y)) ** 2
        else:
            losses = -np.log(np.where(y, p, 1 - p)).reshape(len(y), -1).mean(axis=1)
        expected += weight * np.average(losses, weights=rows.with_columns(s=share)["s"])
    assert model.card.chosen["training_loss"] == pytest.approx([expected], abs=1e-4)


def test_a_batch_cut_up_for_memory_gives_the_same_update(cohort, tiny, fresh, monkeypatch):
    given = tiny | {"dropout": 0, "epochs": 2, "learning_rate": 0.05}
    whole = fitted("multitask-lstm", "mortality", cohort, given)
    cache, sizes, padded = fresh(), [], batches.Records.padded

    def watched(self, stays, lengths):
        sizes.append(len(stays) * lengths.max())
        assert self.file._rolled
        return padded(self, stays, lengths)

    monkeypatch.setattr(batches, "_HOURS_AT_ONCE", 300)
    monkeypatch.setattr(batches, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(batches.Records, "padded", watched)
    parts = fitted("multitask-lstm", "mortality", cohort, given)
    assert max(sizes) <= 300
    assert not list(cache.glob("**/*.scratch"))
    for key, array in whole.arrays.items():
        assert parts.arrays[key] == pytest.approx(array, abs=1e-3)


@pytest.mark.parametrize("model", ["lstm", "lstm-ds", "channel-lstm-ds", MULTITASK])
def test_a_causal_model_reads_a_stay_once_an_epoch(cohort, tiny, fresh, monkeypatch, model):
    made, read = [], []
    discretized, padded = batches.iter_discretized, batches.Records.padded
    monkeypatch.setattr(
        batches, "iter_discretized", lambda *a: made.extend(a[1]["stay"]) or discretized(*a)
    )
    monkeypatch.setattr(batches.Records, "padded", lambda *a: read.extend(a[1]) or padded(*a))
    fitted(model, "decompensation", cohort, tiny | {"epochs": 2})
    assert sorted(made) == sorted(cohort.stays.filter(pl.col("split") != "test")["stay"])
    assert len(read) == 2 * len(made)


def test_batches_hold_every_stay_once_and_little_padding():
    random = np.random.default_rng(0)
    hours = np.ceil(random.lognormal(4, 0.9, 3000))
    rows = pl.DataFrame({"stay": [f"{n:04}" for n in range(3000)], "hours": hours})
    epoch = batches.Passes({"phenotyping": rows}, causal=True).shuffled(8, 3000, random)
    assert sorted(np.concatenate(epoch)) == list(range(3000))
    assert sum(len(batch) * hours[batch].max() for batch in epoch) < 1.25 * hours.sum()


def test_nothing_is_left_on_the_processor_when_the_model_is_elsewhere(cohort, tiny, monkeypatch):
    """The meta device holds no numbers, but like a GPU it refuses a processor's tensors."""

    class ReachedError(Exception):
        pass

    def step(state, passes, hours, chosen, seed):
        batch = next(passes.batches(hours, chosen, state.settings.alpha))
        loss = sum(state.network.losses(batch).values())
        loss.backward()
        assert {each.grad.device.type for each in state.network.parameters()} == {"meta"}
        raise ReachedError

    monkeypatch.setattr(network, "_device", lambda name: torch.device("meta"))
    monkeypatch.setattr(training.Training, "_step", step)
    with pytest.raises(ReachedError):
        fitted("channel-lstm-ds", "mortality", cohort, tiny | {"depth": 2, "seed": 9})


def test_without_validation_the_last_epoch_is_kept(tiny, capsys):
    cohort = Cohort(FIXTURES / "stored" / "cohort_v1")
    chosen = fitted("lstm", "mortality", cohort, tiny | {"epochs": 3, "patience": 1}).card.chosen
    assert chosen["epoch"] == {"mortality": 3}
    assert "no validation samples for mortality" in capsys.readouterr().err


def test_a_multitask_model_does_not_answer_a_task_that_it_never_learnt(tmp_path, tiny):
    stays, events = ward_rows(patients=12)
    for stay in stays:
        if stay["split"] == "train":
            stay |= {"los_hours": 30, "mortality": 0, "death_hours": ""}
    cohort = ward(tmp_path, stays, events)
    model = fitted(MULTITASK, "phenotyping", cohort, tiny)
    with pytest.raises(ClinicalError, match="had no training samples for mortality"):
        model.predict("mortality", cohort, cohort.samples("mortality", "test"))


def test_absurd_and_unheard_of_readings_leave_predictions_sane(tmp_path, tiny):
    stays, events = ward_rows(patients=12)
    events += [["S000-0", 2, "Lactate", 2, ""], ["S003-0", 2, "Heart rate", 1e60, "/min"]]
    found = []
    for lactate in (2, 9):
        cohort = ward(
            tmp_path / str(lactate), stays, [*events, ["S001-0", 2, "Lactate", lactate, ""]]
        )
        model = fitted("lstm", "mortality", cohort, tiny)
        found.append(model.predict("mortality", cohort, cohort.samples("mortality")))
    # Training saw one lactate, so nothing is known of what another means.
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    ("model", "task", "given", "message"),
    [
        ("lstm", "mortality", {"size": 2}, "-M size is only for channel-wise models"),
        ("lstm", "mortality", {"alpha": 0.5}, "-M alpha is only for -ds and multitask"),
        ("lstm-ds", "decompensation", {"alpha": 0.5}, "-M alpha is only for"),
        ("lstm-ds", "mortality", {"weights": "1,2,3,4"}, "only for multitask models"),
        ("lstm", "mortality", {"stay_output": "hours"}, "only for length of stay"),
        ("lstm", "decompensation", {"epoch_batches": 5}, "only for bidirectional models"),
        (MULTITASK, "mortality", {"weights": "1,2"}, "-M weights: .* at least 4 items"),
        ("lstm", "mortality", {"dropout": 1}, "-M dropout: Input should be less than 1"),
        ("lstm", "mortality", {"device": "cuda:99"}, "cannot use -M device=cuda:99"),
        ("lstm", "mortality", {"device": "gpu"}, "cannot use -M device=gpu"),
    ],
)
def test_bad_settings_are_named(cohort, model, task, given, message):
    with pytest.raises(ClinicalError, match=message):
        fitted(model, task, cohort, given)


def test_without_pytorch_the_error_names_the_extra(name, cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ClinicalError, match=rf"baseline/{name} needs PyTorch.*\[neural\]"):
        fitted(name, "mortality", cohort)


@pytest.mark.slow
def test_a_trainers_version_is_known_without_pytorch():
    code = (
        "import sys; from inspect_clinical.baselines.icu.catalog import BASELINES;"
        "assert min(each.trainer().VERSION for each in BASELINES.values()) >= 1;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
