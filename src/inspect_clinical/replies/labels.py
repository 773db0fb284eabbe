"""Reading one label, or a set of labels, from a closed vocabulary."""

import re
from collections.abc import Iterator
from functools import partial

from inspect_clinical.replies import _sections
from inspect_clinical.replies._claims import ENDS, Cue, Mention, closed_cues, read_claims
from inspect_clinical.replies._phrases import CORRECTION, DOUBT, pattern, why_unanswered
from inspect_clinical.replies._text import answer_text
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.vocabulary import Vocabulary

_CUES = closed_cues(
    Cue(r"\n|\w\w[.!?:] |\b(?:but|so)\b", r"[,.!]|\Z"),
    not_after_opening=r" (?:and|or) ",
)
_GOES_ON = pattern(r"""(?<=yes) (?!or\b|and\b|no\b|vs\b)| (?:it|they|there|the|this|that|I)\b(?! ?-)
    | (?:interaction|type|class|category|label)(?= ?[^\w\s]|\Z)|(?<=maybe) if\b""")
_HEDGED = pattern(r" (?:yes|no)\b(?! \w)")
_IS_FOUND = pattern(r" (?:is|was|exists|between)\b")

_SENTENCE_BREAK = pattern(r"(?<=[.!?]) |,? (?=(?:but|however|while|whereas|although|though)\b)")
_JOINED = pattern(
    r"""[ "',;/&|+]{0,5}(?:\([^()]{0,200}\)[ ,;]{0,3})?(?:(?:and|or
        |nor) )?(?:\d{1,2}[.)] )?["']?\Z"""
)
_BULLET = pattern(r"""["'\[( ✅✓✔]{0,3}(?:x\] )?(?:(?:hallmarks?|labels?)(?: \d{1,2})?: )?\Z""")
_DENIED_BEFORE = pattern(r"""(?:\b(?:not(?! only)|no|nor|neither|without|except|excluding
    |lacks?|rather than|instead of|unrelated to|ruled? out|reject\w{0,2}|exclude[sd]?
    |unlike)\b|n't\b|\[ \]|[❌✗✘])
    (?!.*\b(?:only|just|instead(?! of)|so|therefore)\b)""")
_DENIED_AFTER = pattern(r"""[ "')]{0,3}(?:\?(?! ?yes)|[-:=|(,\u2013\u2014 ]{0,4}(?:
      (?:no|false|absent|none|n/a|0|unlikely|excluded|rejected|irrelevant)(?: ?[^\w\s-]|\Z| -)
      |[❌✗✘])
    |[-:=|(\u2013\u2014 ]{1,4}(?:not(?! only)|no (?:\w{1,10} )?(?:evidence|mention|data
      |indication))\b
    | (?:is|are|was|were|does|do|would|can) ?(?:not(?! only)|n't|absent|irrelevant|excluded
      |unlikely|ruled out)
    |(?!\W{0,4}yes|,|;)[^.;]{0,80}?(?<!but )(?<!though )(?:(?:\bnot|n't) (?:\w{1,12}ly )?
      (?:mention|discuss|address|appl|relevant|stud|examin|investigat)|\bno (?:evidence
      |mention)))""")
_ENDS_ITEM = pattern(r"\Z| ?[^\w\s]| (?:and|or)\b")

_SENTENCE_ENDS = re.compile(r"(?<=[.!])\s|\n")
_CONCLUDES = pattern(r"\A(?:so|therefore|thus|hence|overall),? ")
_QUALIFIED = pattern(r"\?|\b(?:but|however|although|if|unless|whether|or not|may|might)\b")
_DDI_CODE = pattern(r"\bDDI-\w+")


def read_label(reply: str, vocabulary: Vocabulary, *, cut_short: bool = False) -> Reading[str]:
    """Read the one label that a reply gives, as the vocabulary spells it."""
    text = answer_text(reply)
    reading = read_claims(text, _CUES, partial(_match, vocabulary), cut_short=cut_short)
    if reading.status is Status.UNREADABLE and (label := _restated(text, vocabulary, cut_short)):
        return Reading(Status.ANSWERED, label)
    return reading


def _match(vocabulary: Vocabulary, text: str, _before: str) -> Mention[str] | None:
    found = vocabulary.pattern.match(text)
    if not found:
        return None
    rest = text[found.end() :]
    if found[0].lower() == "maybe" and (hedged := _HEDGED.match(rest)):
        return Mention(None, rest[hedged.end() :])
    if goes_on := _GOES_ON.match(text, found.end()):
        return Mention(vocabulary.label(found), "," + text[goes_on.end() :])
    # "No association was found" answers; "No data were found" does not.
    if ENDS.match(rest) or (found[0].lower().startswith("no ") and _IS_FOUND.match(rest)):
        return Mention(vocabulary.label(found), rest)
    return None


def read_label_set(
    reply: str, vocabulary: Vocabulary, *, cut_short: bool = False
) -> Reading[tuple[str, ...]]:
    """Read the labels that a reply affirms, in the vocabulary's order. "None" is an empty set."""
    text = answer_text(reply)
    section = _sections.final_section(text)
    lines = [line.text for line in _sections.lines(section or text)]
    listed: dict[str, bool] = {}
    in_prose: dict[str, bool] = {}
    for line in lines:
        if items := dict(_listed(line, vocabulary)):
            listed |= items
            # Prose that came before a list was working, and the list overrules it.
            in_prose = {x: verdict for x, verdict in in_prose.items() if not items.get(x)}
        else:
            in_prose |= _in_prose(line, vocabulary)
    if cut_short and not _had_ended(text, lines, vocabulary):
        return Reading(Status.UNREADABLE)
    # After a list, prose explains: it can take a label away, and adds none.
    verdicts = listed if any(listed.values()) else in_prose
    labels = tuple(x for x in vocabulary.labels if verdicts.get(x) and in_prose.get(x, True))
    says_none = bool(lines and _sections.NONE.search(lines[0][:300]))
    if labels and not (says_none and verdicts is in_prose and " but " not in lines[0]):
        return Reading(Status.ANSWERED, labels)
    status = why_unanswered(section or text)
    says_none = says_none or any(_sections.NONE.search(line[:300]) for line in lines)
    if status is not Status.ABSTAINED and (says_none or len(listed) == len(vocabulary.labels)):
        return Reading(Status.ANSWERED, ())
    return Reading(status)


def _runs(text: str, vocabulary: Vocabulary) -> Iterator[list[re.Match[str]]]:
    """Group the labels that are joined by commas or "and", since they share a verdict."""
    run: list[re.Match[str]] = []
    for found in vocabulary.pattern.finditer(text):
        if run and not _JOINED.match(text, run[-1].end(), found.start()):
            yield run
            run = []
        run.append(found)
    if run:
        yield run


def _listed(line: str, vocabulary: Vocabulary) -> Iterator[tuple[str, bool]]:
    """The labels that a line begins with. Labels in their explanation do not count."""
    for number, run in enumerate(_runs(line, vocabulary)):
        start, end = run[0].start(), run[-1].end()
        denied = _DENIED_AFTER.match(line, end)
        if number == 0 and not (_BULLET.match(line, 0, start) and _ENDS_ITEM.match(line, end)):
            return
        if number == 0 or line[start - 2 : start] in (", ", "; "):
            # A denial in brackets or after a colon is about the last label of the run alone.
            spares_others = denied is not None and denied[0].lstrip().startswith(("(", ":"))
            for found in run:
                is_affirmed = not denied or (spares_others and found is not run[-1])
                yield vocabulary.label(found), is_affirmed


def _in_prose(line: str, vocabulary: Vocabulary) -> dict[str, bool]:
    verdicts = {}
    for clause in _SENTENCE_BREAK.split(line):
        position = 0
        for run in _runs(clause, vocabulary):
            before = clause[max(position, run[0].start() - 120) : run[0].start()]
            position = run[-1].end()
            denied = _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(clause, position)
            for found in run:
                label = vocabulary.label(found)
                # In a sentence, one word such as "inflammation" is a topic and not a label.
                is_named = not found[0].isalpha() or found[0].lower() == label.lower()
                if is_named or before.endswith((": ", " is ", " are ")) or len(run) > 1:
                    verdicts[label] = not denied and not clause.endswith("?")
    return verdicts


def _had_ended(text: str, lines: list[str], vocabulary: Vocabulary) -> bool:
    """Whether a reply began with its list and had moved on to explaining it."""
    head, gap, tail = text.partition("\n\n")
    if not (gap and lines and len(tail) > 40) or DOUBT.search(text):
        return False
    is_list = any(_listed(head.rpartition("\n")[2].lstrip("-0123456789. "), vocabulary))
    goes_on = any(any(_listed(line.text, vocabulary)) for line in _sections.lines(tail))
    return (is_list or bool(_sections.NONE.match(head))) and not goes_on


def _restated(text: str, vocabulary: Vocabulary, cut_short: bool) -> str | None:
    """The label that a reply gives by restating the question, if nothing else in it disagrees.

    Only its first and last sentences count.
    """
    if not vocabulary.statements or "answer" in text.lower():
        return None
    if DOUBT.search(text) or CORRECTION.search(text) or len(set(_DDI_CODE.findall(text))) > 1:
        return None
    sentences = [part for part in map(str.strip, _SENTENCE_ENDS.split(text)) if part]
    labels = [_stated_label(sentence, vocabulary) for sentence in sentences]
    openings = map(vocabulary.pattern.match, sentences)
    named = {vocabulary.label(found) for found in openings if found}
    if len({*labels, *named} - {None}) != 1:
        return None
    # In a reply that was cut off, only a first sentence that had ended is more than a step.
    places = ([0] if sentences[1:] else []) if cut_short else [0, -1]
    return next(
        (labels[i] for i in places if labels[i] and not _QUALIFIED.search(sentences[i])), None
    )


def _stated_label(sentence: str, vocabulary: Vocabulary) -> str | None:
    sentence = _CONCLUDES.sub("", sentence)
    statements = vocabulary.statements.items()
    return next((x for x, source in statements if re.match(source, sentence, re.IGNORECASE)), None)
