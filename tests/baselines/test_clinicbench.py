from itertools import chain, combinations

import pytest
from support.clinicbench import answer_of, figures_for, headline, load
from support.runs import write_rows

from inspect_clinical.replies.text import members, write_list
from inspect_clinical.scorers.labels import Label
from inspect_clinical.tasks.clinicbench import DATASETS
from inspect_clinical.tasks.index import TASKS


def replies(baseline, name, data=None, confidence=False):
    task = TASKS[f"clinicbench_{name}"]
    content = task.load(task, task.arguments.checked({"data": data, "confidence": confidence}))
    reply = content.fit(baseline, {}).reply
    return [reply(item.id) for item in load(name, data).items]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "floor"), [("pharmacology_qa", 0.634), ("gad", 0.690), ("drug_interaction", 0.5)]
)
def test_constant_gives_the_known_floors(real_data, name, floor):
    said = replies("constant", name)
    assert len(set(said)) == 1
    assert round(figures_for(name, load(name).items, said)[headline(name)], 3) == floor


@pytest.mark.parametrize("name", ["ddi", "gad", "hoc", "ncbi_disease"])
def test_no_fixed_answer_beats_constant(name):
    answer, rows = answer_of(name), load(name, "sample").items
    names = sorted({x for item in rows for x in members(item.target)})
    subsets = chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))

    def score(reply):
        return figures_for(name, rows, [reply] * len(rows))[headline(name)]

    candidates = names if isinstance(answer, Label) else map(write_list, subsets)
    assert score(answer.best_constant(rows)) == max(map(score, candidates))


def test_nearest_never_copies_the_item_its_cluster_or_its_twin(tmp_path):
    rows = [
        ("red fox", "yes", 1),
        ("Red  fox", "yes", 2),
        ("red fox cub", "yes", 1),
        ("red", "no", 3),
    ]
    records = [dict(zip(("sentence", "label", "cluster"), row, strict=True)) for row in rows]
    assert replies("nearest", "gad", write_rows(tmp_path / "a.jsonl", records))[0] == "Answer: no"


@pytest.mark.parametrize("baseline", ["constant", "nearest"])
def test_with_a_pool_the_test_labels_change_nothing(tmp_path, baseline):
    pool = [{"sentence": text, "label": "yes", "split": "train"} for text in ("a b", "c d")]
    for label in ("yes", "no"):
        tests = [{"sentence": f"a {i}", "label": label, "split": "test"} for i in range(5)]
        path = write_rows(tmp_path / "a.jsonl", pool + tests)
        assert replies(baseline, "gad", path, confidence=True) == ["Answer: yes\nConfidence: 1"] * 5


def test_nearest_follows_an_options_text():
    # The neighbour's answer, bradykinin, is D there and E here.
    assert replies("nearest", "medqa", "sample")[3] == "Answer: E"


@pytest.mark.parametrize("name", DATASETS)
def test_every_baseline_answers_every_sample(name):
    task = TASKS[f"clinicbench_{name}"]
    for baseline in (x for x in task.baselines if x not in task.slow_baselines):
        said = replies(baseline, name, "sample")
        assert figures_for(name, load(name, "sample").items, said)["answered"] == 1
