"""ClinicBench's figures for scripted replies, without the cost of Inspect's loop."""

from inspect_clinical.data.clinicbench.datasets import DATASETS
from inspect_clinical.scorers.clinicbench.judge import judge
from inspect_clinical.scorers.clinicbench.measures import by_label, measure_of
from inspect_clinical.scorers.figures import estimates, shares
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.scorers.rows import Row


def rows_for(name, items, replies, confidence=False):
    rows = []
    for item, reply in zip(items, replies, strict=True):
        reply = Reply(reply) if isinstance(reply, str) else reply
        metadata = {"options": item.options, "source": item.text}
        found = judge(DATASETS[name], reply, item.answer, metadata, confidence)
        rows.append(Row(item.id, 1, item.cluster, found.status, item.groups, found.stats))
    return rows


def figures_for(name, items, replies, confidence=False):
    rows = rows_for(name, items, replies, confidence)
    return estimates(rows, measure_of) | shares(rows) | by_label(rows)
