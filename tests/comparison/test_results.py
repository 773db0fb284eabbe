"""The quick reading of a log gives what Inspect's own reader does."""

import json
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.needs import FIXTURES

from inspect_clinical.comparison import results
from inspect_clinical.comparison.logs import read_logs

STORED = FIXTURES / "stored"
LOGS = sorted([*STORED.glob("logs_*/*.eval"), *STORED.glob("ward_v1/**/*.eval")])
RISKS = STORED / "logs_v2/icu_mortality.eval"


def read(path, texts=False):
    (log,), _ = read_logs([path], texts)
    return {x.key: replace(x, texts=None) for x in log.results}


def rewritten(path, change):
    """A copy of the risks' log, whose summaries are changed."""
    with zipfile.ZipFile(RISKS) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            is_changed = name == "summaries.json"
            new.writestr(name, json.dumps(change(json.loads(content))) if is_changed else content)
    return path


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.stem[-20:]}")
def test_summaries_give_the_results_of_the_whole_samples(path):
    assert read(path) == read(path, texts=True) != {}


def test_a_finished_log_needs_no_object_of_inspects_for_each_sample(monkeypatch):
    expected = read(RISKS, texts=True)
    monkeypatch.delattr(results, "read_eval_log_sample_summaries")
    assert read(RISKS) == expected


def test_a_long_log_is_read_whole_in_a_few_batches(monkeypatch):
    summaries, batches = [SimpleNamespace(id=n, epoch=1) for n in range(5001)], []

    def by_id(path, keys):
        batches.append(keys)
        return keys

    monkeypatch.setattr(results, "read_eval_log_samples_by_id", by_id)
    assert list(results.whole_samples(RISKS, summaries)) == [(str(n), 1) for n in range(5001)]
    assert len(batches) == 20


def test_a_nan_in_a_summary_loses_no_sample(tmp_path):
    def with_nan(summaries):
        return [*summaries[:-1], summaries[-1] | {"metadata": {"ratio": float("nan")}}]

    assert read(rewritten(tmp_path / "nan.eval", with_nan)) == read(RISKS)


def test_a_sample_that_ran_again_counts_once_as_it_last_did(tmp_path):
    def with_earlier(summaries):
        return [summaries[0] | {"uuid": "earlier"}, *summaries]

    (log,), _ = read_logs([rewritten(tmp_path / "twice.eval", with_earlier)])
    assert list(log.results) == list(read(RISKS).values())
