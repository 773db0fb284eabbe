"""Reading a probability for each of several names, such as the 25 phenotypes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from inspect_clinical.replies._numbers import probability
from inspect_clinical.replies._rules import Reply, first_reading, last_first, pattern
from inspect_clinical.replies.status import FORMAT, Reading, Status
from inspect_clinical.replies.vocabulary import Vocabulary

Values = dict[str, float | None]
"""The names that a rule found a value for. None is a value that is ambiguous or out of range."""

_LINE = pattern(r"^(?:[-•] |\d{1,3}[.)] )?(.{1,300}?) ?: ?(\.?\d.{0,400})")
_LINE_START = pattern(r"^(?:[-•] |\d{1,3}[.)] )?")
_STATED = pattern(r"\bprobability ?[:=] ?(?=(.{1,40}))")
# A name must begin its line, its cell or its phrase, or it may be the end of a longer one.
_BEGINS = pattern(r"""(?:\A|[^\w\s]|\n|\d|\b(?:of|for|and))[ "']{0,9}\Z""")
_TO_VALUE = pattern(
    r"""["')]?(?: ?\((?![\d.]{1,8}%?\))[^()\n]{0,90}\))?[ :=,(\u2013\u2014→>]{0,4}(?:- |is |at )?"""
    r"""(?:[-\s"]{0,12}(?:probability|likelihood|risk|p)"? ?[:=] ?|\n[- ]*(?=[\d.]+%?$))?"?(.*)"""
)


def read_probabilities(
    reply: str,
    names: Sequence[str],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    cut_short: bool = False,
) -> Reading[dict[str, float]]:
    """Read the probabilities that a reply gives for `names`, which are in the prompt's order.

    The answer holds those that are readable, and there is at least one. A fallback only adds names
    that no earlier rule found, and the last to add any is recorded. If the reply was cut short,
    its unfinished last line or field is left out.
    """
    if cut_short:
        reply = reply[: max(reply.rfind("\n"), reply.rfind(', "')) + 1]
    vocabulary = _vocabulary(tuple(names), tuple(tuple((aliases or {}).get(x, ())) for x in names))
    given, used = Reply(reply, cut_short), FORMAT
    values = _name_and_colon(given, vocabulary)
    for name, rule in {"by name": _by_name, "sections": _sections, "in order": _in_order}.items():
        if len(values) < len(names) and (found := rule(given, vocabulary)).keys() - values.keys():
            values, used = found | values, name
    answer = {name: value for name in names if (value := values.get(name)) is not None}
    return Reading(Status.ANSWERED, answer, used) if answer else first_reading(given, {})


def _name_and_colon(reply: Reply, vocabulary: Vocabulary) -> Values:
    """Lines of a name, a colon and a probability. The last for each name counts."""
    # A whole reply in the very form that was asked for is read whatever words the names are.
    lines = [x.rpartition(": ") for x in reply.written.strip().split("\n", len(vocabulary.labels))]
    if tuple(name for name, _, _ in lines) == vocabulary.labels:
        return {name: x.value for name, _, text in lines if (x := probability(text[:200]))}
    values: Values = {}
    for line in last_first(_LINE, reply.text, most=2000):
        named = vocabulary.pattern.fullmatch(line[1])
        if named and (found := probability(line[2], reply.text[:200].partition("\n")[0])):
            values.setdefault(vocabulary.label(named), found.value)
    return values


def _by_name(reply: Reply, vocabulary: Vocabulary) -> Values:
    """A name with a probability after it in any other layout, such as JSON or a table."""
    text, values = reply.ending, {}
    if '[{"prob' in "".join(reply.written.lower().split()):
        return {}  # each record's probability comes before its name
    for named in vocabulary.pattern.finditer(text):
        after = _TO_VALUE.match(text[named.end() : named.end() + 400])
        if after and _BEGINS.search(text[max(0, named.start() - 14) : named.start()]):
            cells = after[1].split("|")[:8] if after[1].startswith("|") else [after[1]]
            found = (probability(cell.strip(), text[:200].partition("\n")[0]) for cell in cells)
            if numbers := {x.value for x in found if x}:
                values[vocabulary.label(named)] = numbers.pop() if len(numbers) == 1 else None
    return values


def _sections(reply: Reply, vocabulary: Vocabulary) -> Values:
    """A name that begins a line, then reasons, then one "Probability:" before the next name."""
    text, values = reply.ending, {}
    starts = {marker.end() for marker in _LINE_START.finditer(text)}
    heads = [named for named in vocabulary.pattern.finditer(text) if named.start() in starts]
    for named, end in zip(heads, [*(x.start() for x in heads[1:]), len(text)], strict=False):
        # With two, one may be that of a name that we do not know.
        stated = _STATED.findall(text, named.end(), end)
        if len(stated) == 1 and (found := probability(stated[0])):
            values[vocabulary.label(named)] = found.value
    return values


def _in_order(reply: Reply, vocabulary: Vocabulary) -> Values:
    """Bare numbers, if there is exactly one for each name."""
    parts = re.findall(r"(?!- )[^\s,;\[\]]+", reply.ending.rpartition(":")[2])
    found = [x.value for x in map(probability, parts) if x]
    is_whole = len(found) == len(parts) == len(vocabulary.labels) and not reply.cut_short
    return dict(zip(vocabulary.labels, found, strict=True)) if is_whole else {}


@lru_cache(maxsize=8)
def _vocabulary(names: tuple[str, ...], given: tuple[tuple[str, ...], ...]) -> Vocabulary:
    """Each name also goes by its first part, unless another name does too."""
    heads = {name: re.split(r" ?[;(]", name)[0] for name in names}
    uses = Counter(heads.values())
    short = {x: [y, x.partition(" (")[0]] if y and uses[y] == 1 else [] for x, y in heads.items()}
    return Vocabulary({x: [*short[x], *others] for x, others in zip(names, given, strict=True)})
