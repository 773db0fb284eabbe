"""ClinicBench's items, and its figures for scripted replies without the cost of Inspect's loop."""

from inspect_clinical.data.items import OPTIONS, Item
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.figures import estimates, shares
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.scorers.rows import Row
from inspect_clinical.tasks.clinicbench import DATASETS
from inspect_clinical.tasks.clinicbench.load import load_dataset


def load(name, *arguments, **options):
    return load_dataset(DATASETS[name], *arguments, **options)


def items(*targets, text="", options=()):
    fields = {"text": text, OPTIONS: options}
    return [Item(str(i), fields, target, str(i)) for i, target in enumerate(targets)]


def answer_of(name, confidence=False):
    return DATASETS[name].answer.with_options({"confidence": confidence})


def headline(name):
    return answer_of(name).headline.name


def mark(answer, item, reply):
    reply = Reply(reply) if isinstance(reply, str) else reply
    return answer.mark(Case(reply, [item.target], answer.context(item)))


def rows_for(name, items, replies, confidence=False):
    answer, rows = answer_of(name, confidence), []
    for item, reply in zip(items, replies, strict=True):
        found = mark(answer, item, reply)
        rows.append(Row(item.id, 1, item.cluster, found.status, item.groups or {}, found.stats))
    return rows


def figures_for(name, items, replies, confidence=False):
    answer, rows = answer_of(name, confidence), rows_for(name, items, replies, confidence)
    found = estimates(rows, answer.statistic) | shares(answer, rows) | answer.details(rows)
    return found | {"n": len(rows)}
