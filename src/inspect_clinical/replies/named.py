"""Reading a probability for each of several names, such as the 25 phenotypes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from inspect_clinical.replies import _numbers
from inspect_clinical.replies._claims import Mention
from inspect_clinical.replies._phrases import pattern, why_unanswered
from inspect_clinical.replies._text import answer_text
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.vocabulary import Vocabulary

# "Septic shock" is not "Shock": a name must begin its line, its cell or its phrase.
_BEGINS = pattern(r"""(?:\A|[^\w\s]|\n|\d|\b(?:of|for|and))[ "']{0,9}\Z""")
_TO_VALUE = pattern(r"""["')]?(?: ?\((?![\d.]{1,8}%?\))[^()\n]{0,90}\))?[ :=,(\u2013\u2014→>]{0,4}
    (?:- |is |at )?
    (?:\n?[- ]{0,9}(?:probability|likelihood|risk|p) ?[:=] ?|\n[- ]{0,9}(?=[\d.]{1,25}%?$))?""")
_NUMBERED = pattern(r"""^[- |]{0,9}(?:phenotype |condition |[#p(])?(?P<number>\d{1,3})
    (?:[.)]:? | ?[:=|] ?| - )
    (?P<rest>[^\n]{1,300})""")
_INLINE_NUMBER = pattern(r"[,;] (?=\d{1,3} ?[:=])")
_IN_PERCENT = pattern(r"^[^\d\n]{0,200}(?:\(%\)|in percent|percentages?\b)")
_PLAIN = re.compile(r"[01]|0\.[0-9]+|[1-9](?:\.[0-9]+)?e-[0-9]{1,3}")
_SEPARATORS = re.compile(r"[\s,;\[\]]+(?:- )?")


def read_probabilities(
    reply: str,
    names: Sequence[str],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    cut_short: bool = False,
) -> Reading[dict[str, float]]:
    """Read the probabilities that a reply gives by name, by number, or all of them in order.

    `names` are in the prompt's order, and numbers count from 1. The answer holds those that have
    a readable probability, in that order, and there is at least one. If the reply was cut short,
    its unfinished last line is left out.
    """
    if not cut_short and (exact := _as_written(reply, names)):
        return Reading(Status.ANSWERED, exact)
    text = answer_text(reply)
    if cut_short:
        text = text.rpartition("\n")[0]
    vocabulary = _vocabulary(tuple(names), tuple(tuple((aliases or {}).get(x, ())) for x in names))
    in_percent = bool(_IN_PERCENT.search(text))
    values = dict(_by_name(text, vocabulary, in_percent))
    if len(values) < len(names):
        values = _by_number(text, vocabulary, in_percent) | values
    if not values and not cut_short:
        values = _in_order(text, names)
    answer = {name: value for name in names if (value := values.get(name)) is not None}
    if answer:
        return Reading(Status.ANSWERED, answer)
    return Reading(why_unanswered(text, cut_short))


def _as_written(reply: str, names: Sequence[str]) -> dict[str, float] | None:
    """A whole reply in the very form that was asked for, whatever words the names are."""
    lines = [line.rpartition(": ") for line in reply.strip().split("\n")]
    if [name for name, _, _ in lines] != list(names):
        return None
    values = {name: float(text) for name, _, text in lines if _PLAIN.fullmatch(text)}
    return values if len(values) == len(names) else None


@lru_cache(maxsize=8)
def _vocabulary(names: tuple[str, ...], given: tuple[tuple[str, ...], ...]) -> Vocabulary:
    """Each name also goes by its first part, unless another name does too."""
    heads = {name: re.split(r" ?[;(]", name)[0] for name in names}
    uses = Counter(heads.values())
    aliases = {name: [head] if head and uses[head] == 1 else [] for name, head in heads.items()}
    for name, others in zip(names, given, strict=True):
        aliases[name] += [name.partition(" (")[0]] if uses[heads[name]] == 1 else []
        aliases[name] += others
    return Vocabulary(aliases)


def _by_name(
    text: str, vocabulary: Vocabulary, in_percent: bool
) -> Iterator[tuple[str, float | None]]:
    for found in vocabulary.pattern.finditer(text):
        begins = _BEGINS.search(text[max(0, found.start() - 14) : found.start()])
        if begins and (value := _value(text[found.end() : found.end() + 400], in_percent)):
            yield vocabulary.label(found), value.value


def _value(text: str, in_percent: bool) -> Mention[float] | None:
    """The probability after a name. In a table, it is the only one in the row."""
    line = _TO_VALUE.sub("", text, count=1).partition("\n")[0]
    cells = line.split("|") if line.startswith("|") else [line]
    mentions = (_numbers.probability(cell.strip(), in_percent=in_percent) for cell in cells)
    found = list(filter(None, mentions))
    if len({mention.value for mention in found}) > 1:
        return Mention(None, "")
    return found[0] if found else None


def _by_number(text: str, vocabulary: Vocabulary, in_percent: bool) -> dict[str, float | None]:
    """Go by the numbers of lines, if nothing shows that the model numbered in its own way."""
    names, values, paraphrased, confirmed = vocabulary.labels, {}, {}, 0
    for line in _NUMBERED.finditer(_INLINE_NUMBER.sub("\n", text)):
        number, rest = int(line["number"]), line["rest"]
        named = vocabulary.pattern.match(rest)
        name = names[number - 1] if 1 <= number <= len(names) else None
        if name is None or (named and vocabulary.label(named) != name):
            return {}
        if named:
            confirmed += 1
        elif value := _numbers.probability(rest, in_percent=in_percent):
            values[name] = value.value
        elif value := _value(rest.partition(":")[2], in_percent):
            paraphrased[name] = value.value
    return values | paraphrased if confirmed > len(names) / 2 else values


def _in_order(text: str, names: Sequence[str]) -> dict[str, float | None]:
    """Bare numbers stand for the names only if there is exactly one for each."""
    parts = [part for part in _SEPARATORS.split(text.rpartition(":")[2].removeprefix("- ")) if part]
    if len(parts) != len(names):
        return {}
    found = [_numbers.probability(part) for part in parts]
    values = {name: mention.value for name, mention in zip(names, found, strict=True) if mention}
    return values if len(values) == len(names) else {}
