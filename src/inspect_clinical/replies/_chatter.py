"""What a chat model says around a summary: lead-ins, titles, offers and disclaimers.

A phrase goes only if it is about the reply or its writer, so these lists hold no clinical word.
"""

import re

from inspect_clinical.replies._rules import pattern
from inspect_clinical.replies._small_talk import is_small_talk

_TEXT = (
    r"(?:summar(?:y|ies)|impressions?|conclusions?|statements?|instructions|interpretation"
    r"|overview|synopsis|response|answer|version|draft|output|breakdown|paragraph|handout)"
)
_SOURCE = r"(?:findings?|reports?|records?|text|information|notes?|details|description|data)"
_QUALIFIER = (
    r"(?:the|a|an|my|your|this|these|those|above|following|provided|given|supplied|described"
    r"|available|original|key|main|final|overall|brief|short|concise|clear|simple|simplified"
    r"|possible|suggested|proposed|appropriate|corresponding|requested|revised|summari[sz]ed"
    r"|diagnostic|clinical|medical|radiolog(?:y|ic|ical|ist's)|radiographic|imaging|chest|x-?ray"
    r"|radiograph|cxr|ct|mri|hospital|hospitali[sz]ation|discharge|patient(?:'s|-friendly)?|home"
    r"|care|plain-language|one-paragraph)"
)
_MANY = rf"(?:{_QUALIFIER},? ){{0,6}}"
_GIVEN = (
    rf"{_MANY}(?:{_SOURCE}|x-?ray|radiograph|(?<=hospital )(?:stay|course))"
    r"(?: (?:that )?(?:you(?:'ve| have)? )?(?:provided|given|described|shared|presented))?"
    r"(?: above)?"
)
_OF_SOURCE = rf"(?: (?:of|for|from|in|based on) {_GIVEN}){{0,3}}"

TITLE = (
    rf"{_MANY}(?:{_SOURCE} )?(?:{_TEXT}|findings?|report|hospital course)"
    rf"(?:\(s\)|(?<=statement) \d\d?)?{_OF_SOURCE}"
    rf"(?: ?(?:and|&|/|in|into|as) ?{_MANY}(?:{_TEXT}|findings|recommendations?))?"
    r"(?: \((?:[\w-]+ ){0,3}(?:summary|jargon|abbreviations|language|terms|concise|version)\))?"
)
"""A heading that names the reply, or a part of it, and says nothing of the patient."""

_END = r"(?: ?:|[.!](?=\s|\Z)|(?=\n))"
_WORDS = r"[^\n:.!?]{0,250}?"
_LEAD_INS = pattern(
    r"(?:sure(?: thing)?|certainly|of course|okay|ok|absolutely|alright|all right|got it"
    r"|understood|no problem(?=!)|great|excellent|hello)(?:[,!.:]| [-\u2013\u2014]|\u2014)",
    rf"(?:thank you|thanks) for (?:providing|sharing) {_GIVEN}{_END}",
    rf"(?:however, )?(?:based (?:up)?on|according to|from|given|after reviewing) {_GIVEN}"
    rf"{_OF_SOURCE}[,:]",
    r"(?:in (?:summary|conclusion|short|brief)|to (?:summari[sz]e|sum up))"
    rf"(?: {_GIVEN})?[,:]",
    rf"{_MANY}(?:{_TEXT}|{_SOURCE}){_OF_SOURCE} (?:(?:can|could|may|might|would) be"
    rf"(?: (?:summari[sz]ed|written|stated)(?: (?:as|in|into)(?: {_MANY}{_TEXT})?)?)?|is|are|reads"
    r"|includes?|(?:indicates?|shows?|suggests?|reveals?)(?= the following))"
    rf"(?: as follows| the following(?: {_MANY}{_TEXT})?)?(?: ?:|(?<=follows)\.)",
    rf"(?:the|my) {_MANY}(?:impression|summary|answer){_OF_SOURCE} (?:is|would be)(?: that| of)? "
    r"(?!(?:un)?(?:changed|limited|stable)|based|intended|not|for|generated|meant)",
    rf"(?P<loose>(?:however, |but )?(?:here(?:'s| is| are)|below (?:is|are)"
    rf"|(?:the following|this) (?:is|are)(?={_WORDS}:)|let(?: me|'s)"
    r"|I(?:'ll|'ve|'d|'m| will| have| can| would| am)(?=(?: \w+){0,4} (?:summari|provid|writ"
    rf"|help|draft|prepar|creat))){_WORDS}\b(?:{_TEXT}|findings|summari[sz]\w+|help|guide)\b"
    rf"{_WORDS}{_END})",
    rf"here (?:you go|it is){_END}",
    rf"{TITLE}(?: ?:| [-\u2013\u2014] |\u2014|(?=\n)|\Z)",
    r"(?:assistant|model)(?::|(?=\n))|dear \[[^]\n]{1,40}\],?",
)
_FINDING = (
    r"\b(?:left|right)(?:-| (?!out|now|away|it\b))|\d ?(?:[cm]m|mg|%)|effusion|fracture|nodul"
    r"|\w(?:itis|(?<!gn)osis|oma|emia|monia|megaly|thorax|ectasis|pathy|edema|ysema)\b"
    r"|\bmass|lesion|opacit|consolidat|infiltrat|cancer|tumou?r|malignan|no acute|limited by"
)
# With one of these, "Here is a summary of ..." has begun to give it.
_STATES = pattern(
    _FINDING,
    r"\b(?:bilateral|normal|show(?:s|ing)|demonstrat\w+|reveal\w+|indicat\w+|suggest(?:s|ing|ive)"
    r"|(?:consistent|compatible) with|negative for|evidence of|who|admitted|diagnosed"
    r"|(?:patient|man|woman|male|female) with)\b|\d(?!.{0,4}sentence)",
)
# An aside that goes on to state a finding, or to tell a patient what to watch for, stays whole.
_GOES_ON = pattern(
    _FINDING,
    r"\b(?:but|however)\b.*\b(?:shows?|suggests?|consistent with|there is)\b",
    r"pain|fever|symptom|wors|bleed|breath|dizz|swell|refill|side effect|dose|medication",
)
_OPENING = re.compile(r"[^\n:.!?]{1,300}+[:.!?]?")
_ANNOUNCES = pattern(rf"(?:here(?:'s| is| are)|below (?:is|are)) {TITLE}(?: of| for|,)? ")

_REWORD = (
    r"(?:summary|version|format|rephras|reword|revis|simplif|expand|elaborat|adjust|shorter"
    r"|clarif|explan|explain|detail|anything else|something else|assist|further help|more help"
    r"|more information|changes|tailor|translat|modif|else I)"
)
_ASIDE = pattern(
    r"(?:(?:(?:important|please|a (?:few|couple of)) )?(?:note|disclaimer|reminder)s?"
    r"(?: ?:|,| that) ?|remember,? |it(?:'s| is) important to (?:note|remember) that "
    r"|please |just |however, )*+(?:"
    r"(?:I )?hope (?:this|that|these)\b.{0,40}\b(?:help|useful|clarif|meets)"
    rf"|(?:(?:feel free|do(?:n't| not) hesitate) to )?let me know\b(?:.{{0,80}}(?:{_REWORD}"
    r"|questions|you(?:'d| would) like|you want|you prefer)|\W*$)"
    rf"|if you(?:'d| would| need| want| have| require| prefer| can).{{0,150}}\b(?:let me know"
    r"|I can\b|I'(?:d|m) (?:be )?(?:happy|glad))"
    r"|(?:would|do) you (?:like|want|need) (?:me to|(?:a|an|any|this|it|more|further)\b.*\?)"
    r"|is there anything else\b|I(?:'m| am|'d be| would be) (?:happy|glad) to (?:help|assist)"
    rf"|I can (?:also )?(?:provide|{_REWORD})"
    r"|(?:as|I(?:'m| am)(?: just| only)?) (?:an AI\b|a (?:large )?language model|an artificial)"
    r"|I(?:'m| am) not a (?:medical|doctor|physician|radiologist|licensed|healthcare)"
    rf"|I(?:'ve| have)? (?:avoided|kept|omitted|summari[sz]ed|tried to|used|simplified|expanded)"
    rf"\b.*(?:abbreviation|jargon|language|concise|brevity|terms|terminology|{_TEXT}|{_SOURCE})"
    rf"|(?:this|these|the above|the|my) {_MANY}(?:{_TEXT}|information)(?: above)? (?:\w+ly )?"
    r"(?:avoids?|uses?|omits?|maintains?|captures?|retains?|preserves?|covers?|adheres?|aims?"
    r"|(?:includes?|contains?|reflects?|conveys?|summari[sz]es?) (?:all|only|the (?:key|main))"
    r"|(?:is|are|was) (?:\w+ly )?(?:based|intended|meant|generated|provided|written|AI"
    r"|for (?:\w+ ){1,3}purposes)|(?:does|do|should) not (?:replace|constitute|substitute)"
    r"|should be (?:reviewed|verified|confirmed) by)"
    r"|(?:this|it|these)\b.{0,80}(?:not (?:\w+ ){0,4}(?:substitute|replacement) for (?:\w+ ){0,3}"
    r"(?:advice|judge?ment|opinion)|not (?:\w+ ){0,3}medical advice|al purposes only)"
    r"|no (?:abbreviations|jargon)\b|word count\b|end of (?:report|summary)[])])"
)
# These are the text itself where it is addressed to a patient.
_REFERRAL = pattern(
    r"^(?:please |always |you should |it(?:'s| is) (?:\w+ ){1,2}to )+(?:consult|seek|discuss)\b"
    r".{0,60}\b(?:health ?care|medical|qualified|licensed) (?:professional|provider|advice)",
    r"^(?:please|always|a|this|these|the|it|you|final|for|consult)\b.{0,100}\bqualified "
    r"(?:\w+ ){0,2}(?:professional|provider|radiologist|physician|clinician)",
    r"^(?:please )?(?:feel free|do(?:n't| not) hesitate) to (?:ask|reach)",
    r"^if you (?:have|need) .{0,80}(?:feel free|hesitate) to (?:ask|reach)",
)
_DISCLAIMER = pattern(r"(?:(?:important|medical) )?disclaimer(?: ?:|$)")
_LABEL = pattern(r"(?:(?:important|please) )?notes?:?$")
_FULL_STOPS = (".", "!", "?", ".)")
_SENTENCE = re.compile(r"(?<=[.!?)]) (?=[(A-Z])")

_WHO = r"name|signature|date|time|title|credentials|radiologist|physician|doctor|hospital|contact"
_PLACEHOLDERS = pattern(
    r"(?:(?:(?:electronically )?(?:signed|dictated|reported|prepared)(?: by)?|signature|date"
    r"|(?:\w+ )?(?:radiologist|physician))[:,]? |dr\.? )*+"
    rf"(?:\[(?!\*)(?=[^]\n]{{0,40}}(?:{_WHO}))[^]\n]{{1,60}}\][ ,.]*+(?:M\.?D\.?)?)+$"
)
_FAREWELL = pattern(r"(?:sincerely|(?:best|kind|warm) regards|regards|best(?: wishes)?),?$")


def without_lead_ins(text: str) -> str:
    """A text from where it starts to say something."""
    start, probe = 0, _straight(text)
    while True:
        found = _OPENING.match(probe, start)
        if not (found and is_small_talk(found[0])):
            found = _LEAD_INS.match(probe, start)
        if not found:
            return text[start:]
        if found.lastgroup == "loose" and _STATES.search(found[0]):
            announced = _ANNOUNCES.match(probe, start)
            return text[announced.end() if announced else start :]
        start = found.end()
        while probe[start : start + 1].isspace():
            start += 1


def without_asides(text: str, to_patient: bool) -> str:
    """A text without offers, disclaimers and unfilled signatures, wherever they stand.

    Args:
        text: Without its marks.
        to_patient: Whether it may be addressed to one, so that advice to see a doctor is content.
    """
    kept: list[str] = []
    in_disclaimer = has_begun = False
    for line in text.split("\n"):
        opens = _DISCLAIMER.match(line)
        if opens or (line and in_disclaimer):
            # One under a heading of its own runs to the end of its paragraph.
            in_disclaimer = not opens or opens.end() == len(line)
            has_begun = not opens
            continue
        in_disclaimer = in_disclaimer and not has_begun
        is_signature = _PLACEHOLDERS.match(line[:400])
        rest = "" if is_signature else _own_sentences(line, to_patient)
        if rest or (not line and kept and kept[-1]):
            kept.append(rest)
        elif line:
            # What only introduced the line goes with it.
            last = len(kept) - 1 - (bool(kept) and not kept[-1])
            if last >= 0 and (_FAREWELL if is_signature else _LABEL).match(kept[last]):
                del kept[last:]
    return "\n".join(kept).strip()


def _own_sentences(line: str, to_patient: bool) -> str:
    kept, after_aside = [], False
    for sentence in _SENTENCE.split(line):
        probe = _straight(sentence[:400]).lstrip("([")
        is_aside = _ASIDE.match(probe) or (
            (after_aside or not to_patient) and _REFERRAL.search(probe)
        )
        # What ends in a colon is a heading, which the sections are found by.
        is_talk = sentence.endswith(_FULL_STOPS) and is_small_talk(sentence)
        after_aside = is_talk or bool(is_aside and not _GOES_ON.search(sentence))
        if not after_aside:
            kept.append(sentence)
    return " ".join(kept)


def _straight(text: str) -> str:
    return text.replace("\u2019", "'")
