"""Sentences about the reply itself, known by having no word that could be about a patient."""

import re

# Not "no", "normal", "change", "see", "show" or "suggest": with those a sentence can be clinical.
_WORDS = """
    a abbreviation about above according accordingly accurate accurately adapt adjust ai aim all
    also alternative always am an and another answer any anything appear approach appropriate are
    artificial as ask aspects assist assistance assistant at attempt audience author available avoid
    based be been below both brevity brief bullet but by can can't cannot capture chest
    clarification clarify clarity clinical clinician combined common concise concisely conclusion
    condensed consideration contain context convert convey correct could couple course cover create
    customise customize decision depend derived describe description detail diagnoses diagnostic did
    didn't different disclaimer distill do does don't draft duplicate each easier easy edit
    educational either elaborate else emphasize ensure essential etc even exactly explain
    explanation extract feel few final findings fit focus focuses follows for formal format
    formatted free friendly from further general generated give given glad go got guidance had happy
    has have help helpful here here's hesitate highlight hope hospital hospital's how however i i'd
    i'll i'm i've if illustrative important impression in include information informational input
    instructed instructions intelligence intend interpretation into is it it's item its itself
    jargon just keep kept key know language lay layman's layperson length let let's level like list
    look made main maintain make manner match may me meaning medical meet mentioned might model
    modify more most much must my name need not of offer omit omitted on one only option or ordinary
    organized original our out output over overall own paragraph paste patient patient's per phrased
    piece placeholder plain please point policies policy possible prefer preference prepared
    presented preserve professional prompt provide purpose put qualified question quick radiograph
    radiographic radiological radiologist radiology rather ray re reach read readable reader real
    record redacted reflect reformat reformatted relevant remember rephrase replace report
    representation request require respond response result review revise rewrite rewritten said
    section send sentence set shall share short shorter should simple simpler simplified simplify
    situation so software some source standard start stated statement structured style substitute
    succinct such suit suitable summaries summarise summarize summary supplied sure system tailor
    take task technical tell template term terminology text than thank that that's the their them
    then there these they this those three through to tone too tool toward translate try turn two
    understand understood unless unnecessary up update use used useful user using verification
    verify version very want was way welcome were what when where whether which while who why will
    wish with within without word work would write written x xxxx you you'd you're you've your
    yourself
"""
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|ly|e|s)$")
_STEMS = {_ENDING.sub("", word) for word in _WORDS.split()}
_ABOUT_REPLY = re.compile(
    r"\b(?:i|me|my|here(?='s| is| are)|summar\w+|statements?|jargon|abbreviations?|version"
    r"|as follows|(?:this|the above) (?:impression|response)|ai|happy to"
    r"|(?:adapt|modify|customi[sz]e) (?:it|this|these))\b"
)
_INTRODUCES = re.compile(r"\b(?:impression|findings|report|following|instructions|option)\b")
_IDIOMS = re.compile(
    r"\b(?:provide|give|make|offer) (?:an? )?(?:\w+ )?(?:diagnosis|advice)|\bleft (?:\w+ )?out\b"
    r"|(?<=option )\d\b|\b\d(?=[- ]sentence)|\bbreak (?:\w+ )?down\b"
)
_LONGEST = 300


def is_small_talk(sentence: str) -> bool:
    """Whether a sentence speaks only of the reply, or is a clause that only introduces it."""
    if len(sentence) > _LONGEST:
        return False
    text = sentence.lower().replace("\u2019", "'")
    if not (_ABOUT_REPLY.search(text) or (text.endswith(":") and _INTRODUCES.search(text))):
        return False
    words = re.findall(r"[^\W_]+(?:'\w+)?", _IDIOMS.sub(" ", text))
    return all(_ENDING.sub("", word) in _STEMS for word in words)
