"""Reading one label, or a set of labels, from a closed vocabulary."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from inspect_clinical.replies import _closed
from inspect_clinical.replies._lines import NONE, Items, Listing, read_listing
from inspect_clinical.replies._rules import DOUBT, answered, first_reading, pattern
from inspect_clinical.replies._single import Mention, Single
from inspect_clinical.replies.status import Reading
from inspect_clinical.replies.vocabulary import Vocabulary

_OPTION_MARK = pattern(r"(?:option )?[a-z\d](?:[.):]| -)? [(\[]?")
_GOES_ON = pattern(r" (?:it|they|there|the|this|that|I)\b(?! ?-)| (?:is|was) (?:found|stated)")
_QUALIFIED = pattern(r"\?|\b(?:but|however|although|if|unless|whether|or not|may|might)\b")
_BEFORE_LISTED = pattern(r"""["'\[( ✅✓✔]{0,3}(?:x\] )?(?:\w+(?: \d\d?)?: )?""")
_BETWEEN_LISTED = pattern(r"""(?: \([^()]*\))?[ "',;/&|+]{1,5}(?:and |\d\d?[.)] )?["']?""")
_DENIED = pattern(
    r"\W{0,5}(?:(?:no|false|absent|none|n/a|0|unlikely|excluded)(?: ?[^\w\s-]|\Z| -)|[❌✗✘])|\?\Z",
    r"[-:=|(\u2013\u2014 ]{1,4}(?:not(?! only)|no (?:\w+ )?(?:evidence|mention|data))\b",
    r"[^.,;]{0,80}?(?:\bnot|n't) (?:\w+ly )?(?:mention|discuss|address|appl|relevant|stud)",
)
_CLAUSE_BREAK = pattern(r"(?<=[.!?]) |,? (?=(?:but|however|while|whereas|although|rather than)\b)")
_NEGATION = pattern(
    r"\b(?:not?|nor|neither|without|than|absent|unlikely|reject\w*|exclud\w+)\b|n't|\?"
)


def read_label(reply: str, vocabulary: Vocabulary, *, cut_short: bool = False) -> Reading[str]:
    """Read the one label that a reply gives, as the vocabulary spells it."""
    asked = Single(reply, cut_short, "answer", _closed.is_key, partial(_label_at, vocabulary))
    restated = partial(_restated_question, vocabulary)
    return first_reading(asked, {**_closed.RULES, "restated question": restated})


def _label_at(vocabulary: Vocabulary, text: str, _before: str) -> Mention[str] | None:
    """The label that a text begins with. A model may letter it as an option: "C. label"."""
    found, mark = vocabulary.pattern.match(text), _OPTION_MARK.match(text)
    if mark and not found:
        found = vocabulary.pattern.match(text, mark.end())
    if not found:
        return None
    rest = text[found.end() :]
    if goes_on := _GOES_ON.match(rest):
        return Mention(vocabulary.label(found), "," + rest[goes_on.end() :])
    return Mention(vocabulary.label(found), rest) if _closed.ENDS.match(rest) else None


def _restated_question(vocabulary: Vocabulary, reply: Single[str]) -> Reading[str] | None:
    """A first or last sentence that answers in the question's words, if no other disagrees."""
    sentences = [x for x in re.split(r"(?<=[.!])\s|\n", reply.prose) if x.strip()]
    labels = [vocabulary.stated_by(sentence) for sentence in sentences]
    if len(set(labels) - {None}) != 1 or DOUBT.search(reply.prose):
        return None
    # In a reply that was cut off, only a first sentence that had ended is more than a step.
    places = [0, -1] if not reply.cut_short else [0] if sentences[1:] else []
    firm = [labels[i] for i in places if labels[i] and not _QUALIFIED.search(sentences[i])]
    return answered(firm[0]) if firm else None


@dataclass(frozen=True)
class _LabelList(Listing):
    vocabulary: Vocabulary

    def of(self, labels: Collection[str]) -> Items | None:
        """The reading of some labels, in the vocabulary's order."""
        return answered(tuple(x for x in self.vocabulary.labels if x in labels)) if labels else None


def read_label_set(reply: str, vocabulary: Vocabulary, *, cut_short: bool = False) -> Items:
    """Read the labels that a reply affirms, in the vocabulary's order. "None" is an empty set."""
    listing = _LabelList(reply, cut_short, vocabulary)
    if cut_short and not _had_ended(listing):
        return answered(None)
    layouts = {"listed labels": _listed_labels, "sentence": _sentence}
    return read_listing(listing, _one_per_line, _json, layouts)


def _one_per_line(reply: _LabelList) -> Items | None:
    """Nothing but one label a line."""
    found = [reply.vocabulary.pattern.fullmatch(row.rstrip(".")) for row in reply.rows if row]
    return reply.of([reply.vocabulary.label(x) for x in found if x]) if all(found) else None


def _json(reply: _LabelList) -> Items | None:
    """A JSON array of labels, or an object with a verdict on each."""
    arrays = [field.values for field in reply.fields if field.is_array]
    verdicts = [f"{field.key}: {value}" for field in reply.fields for value in field.values]
    lines = [value for array in arrays for value in array] or verdicts
    if arrays and not lines:
        return answered(())
    return _listed_labels(replace(reply, written="\n".join(lines)))


def _listed_labels(reply: _LabelList) -> Items | None:
    """Labels that begin lines, unless their line denies them. Prose around them is not read."""
    verdicts: dict[str, bool] = {}
    top = 0
    for text, depth, _ in reply.lines:
        if verdicts and (depth or 0) > top + 1:
            continue  # it explains the label above
        joint, end, top = _BEFORE_LISTED, 0, depth or 0
        for found in reply.vocabulary.pattern.finditer(text):
            ends_item = _closed.ENDS.match(text, found.end())
            if not (joint.fullmatch(text, end, found.start()) and ends_item):
                break
            joint, end = _BETWEEN_LISTED, found.end()
            verdicts[reply.vocabulary.label(found)] = not _DENIED.match(text, end)
    affirmed = reply.of([label for label in verdicts if verdicts[label]])
    return affirmed or (answered(()) if len(verdicts) == len(reply.vocabulary.labels) else None)


def _sentence(reply: _LabelList) -> Items | None:
    """Labels in clauses that deny nothing. An alias of one word is a topic there, not a label."""
    clauses = (x for line in reply.lines for x in _CLAUSE_BREAK.split(line.text))
    names = (
        x for y in clauses if not _NEGATION.search(y) for x in reply.vocabulary.pattern.finditer(y)
    )
    named = [x for x in names if " " in x[0] or x[0].lower() == reply.vocabulary.label(x).lower()]
    return reply.of([reply.vocabulary.label(x) for x in named])


def _had_ended(reply: _LabelList) -> bool:
    """Whether a reply that was cut off had begun with its list, and moved on to explaining it."""
    head, _, tail = reply.ending.partition("\n\n")
    is_list = _listed_labels(replace(reply, written=head)) or NONE.match(head)
    goes_on = len(tail) <= 40 or DOUBT.search(tail) or _listed_labels(replace(reply, written=tail))
    return bool(is_list and not goes_on)
