"""A section without its paperwork: signatures, attestations, stamps, and who was told."""

import re
from collections.abc import Iterator

from inspect_clinical.findings.reader import read_findings

_DONE = (
    r"(?:e-?)?signed|dictated|transcribed|authenticated|finali[sz]ed|verified|approved|reported"
    r"|interpreted|read|reviewed|authori[sz]ed|validated|attested|co-?signed|typed|released|edited"
)
_ROLE = (
    r"(?:(?:attending|reporting|reading|interpreting|resident|staff|consultant|signing|dictating"
    r"|referring|ordering) )?(?:radiologist|physician|provider|attending|resident|fellow|doctor)"
)
_DEGREE = r"(?:M\.? ?D|D\.?O|MBBS|MBChB|FRCR|FRCPC|FRANZCR|Ph\.?D)\b\.?"
_PERSON = r"(?:(?:[A-Z][\w'.-]{0,30}|___),? ){0,4}(?:[A-Z][\w'.-]{0,30}|___)"
# Both are matched at the start of a sentence. Nothing clinical follows a signature.
_SIGNATURE = re.compile(
    r"[\W_]{0,40}(?i:"
    r"(?:(?:this |the )?(?:final |preliminary )?(?:report|document|study|exam(?:ination)?|images)"
    r"(?: (?:was|were|is|ha(?:s|ve) been))? )?(?:electronically |digitally |personally )?"
    rf"(?:{_DONE})(?:(?:,| and|/) ?(?:electronically )?(?:{_DONE})){{0,2}}(?: off)?"
    rf"(?: by(?::|$| (?!CT|MR|US|PET|doppler|ultras)(?:(?-i:[A-Z_[])|dr|me\b|(?:the )?{_ROLE}))"
    r"| electronically|(?<!reviewed)(?<!read):|(?: on| at| date(?:/time)?):? \d{1,4}[-/:.]\d)"
    rf"|(?:{_ROLE}|(?:electronic )?signature|transcriptionist) ?:|(?:d[dt]?|tr?): ?\d+[-/]\d+[-/]\d"
    r"|(?:signed|dictated) \d|end of (?:the )?(?:report|impression|dictation)"
    r"|(?:attending |staff )?attestation\b"
    rf")|(?:(?:D[Rr]|Prof)\.? {_PERSON}(?:,? {_DEGREE})*|{_PERSON},? {_DEGREE})"
    r"(?:[ ,(-]+(?i:consultant|radiologist|attending|resident|on|at|[ap]m|[\d/:.)-]+))*+\.?$|/es?/ "
)
# A stamp may stand in the midst of a section.
_STAMP = re.compile(
    r"[\W_]{0,40}(?:(?:technologist|copy to|cc(?=: dr)|workstation(?: id)?|job(?: id| number| #)?"
    r"|(?:dictation|transcription|report|reading) (?:date|time|location|site|status|id)[\w/ ]{0,9}"
    r"|accession(?: number| #)?|(?:icd-?\d*|cpt)(?: codes?)?|(?:total )?dlp|ctdi\w*"
    r"|radiation dose) ?:|page \d+ of \d+\W*$|(?:final|preliminary)(?: report)?\W*$"
    r"|(?:as (?:the )?(?:attending|teaching|supervising)[\w ]{0,20}, |by my \w+ signature.{0,20})?"
    r"I(?:, .{1,60},)? (?:have |hereby )?(?:personally |independently )?"
    r"(?:attest|certify|was present|supervised|(?:agree with|reviewed|interpreted)"
    r"(?!.*\b(?:prior|previous|but|except)\b).*\b(?:images?|report|study|exam|interpret|findings))"
    r"|the (?:study|images|exam\w*) and (?:the )?report were reviewed"
    r"|thank you for (?:\w+ ){0,2}(?:referr|allowing|opportunity|consult|choosing)"
    r"|.{0,80}\b(?:voice|speech)[- ]recognition|.{0,60}\bdictated but not read"
    r"|if (?:you have|there are) (?:any )?questions (?:about|regarding|concerning) this)",
    re.IGNORECASE,
)
# This one needs no full stop before it.
_SIGNED = re.compile(
    r"\b(?:(?:this )?(?:final )?(?:report|document) (?:was |is |has been )?(?:reviewed and )?"
    r"|reviewed and |dictated and )?(?:electronically|digitally) signed\b",
    re.IGNORECASE,
)

_TOLD = re.compile(
    r"\b(?:discussed|communicated|relayed|conveyed|(?:tele)?phoned|called|paged|notified|informed"
    r"|faxed|e-?mailed|alerted|contacted|acknowledged|made aware|spoke|read[- ]?back|d/w"
    r"|(?:reported|given|sent|transmitted|submitted|flagged)(?= (?:\w+ly )?to\b)|reviewed(?= with)"
    r"|(?<=result )(?:notification|communication)|(?<=is )aware)\b",
    re.IGNORECASE,
)
_WHOM = re.compile(
    r"\b(?:drs?|doctor|physicians?|providers?|clinicians?|team|nurse|resident|registrar|consultant"
    r"|surgeon|referrer|attending|staff|ward|service|department|office|(?:tele)?phoned?|pager"
    r"|critical (?:\w+ )?(?:results?|findings?|values?)|read[- ]?back"
    r"|(?-i:RN|NP|M\.?D|ED|ER|GP|ICU))\b"
    r"|\b\d\d?:\d\d|\b(?:with|to) (?:___|\[\*\*)",
    re.IGNORECASE,
)
# Advice to talk to someone is a recommendation, and "as discussed above" points into the report.
_NOT_TOLD = re.compile(
    r"(?:\b(?:should|could|may|can|must|to|this|it|findings|results) be|\bso)[- ]\Z", re.IGNORECASE
)
_IN_REPORT = re.compile(r" (?:above|below|in (?:the )?(?:body|findings|report))", re.IGNORECASE)
_JOINS = re.compile(
    r"(?:[\s,(\u2013\u2014-]|\b(?:and|which|this|as|was|were|is|are|ha(?:s|ve)|been|being|will"
    r"|be|then|also|\w+ly)\b)+\Z",
    re.IGNORECASE,
)
_NO_FINDING = re.compile(
    r"\W*(?:\d\d?[.)] )?(?:(?:note|nb)\W+)?(?:(?:(?:the|these|this|a|an|above|all|critical|urgent"
    r"|important|unexpected|significant|pertinent|preliminary|final|key|emergent|abnormal|test|and"
    r"|its|verbal|wet|read|findings?|results?|reports?|case|study|impression|recommendations?"
    r"|values?|information|message|alert|receipt|aforementioned|it|#?\d+)\b\W*)*+"
    r"(?:\Z|(?:of|in|from) (?:this|the) (?:study|exam|report)|(?<=, )including)"
    r"|(?:I|we|drs?|at|on|upon|after|per|___)\b|(?:\w+ ){0,4}(?:physician|provider|clinician|team"
    r"|nurse|resident|registrar|surgeon|referrer|ward|service|staff|radiologist|patient|RN|MD|NP)\b"
    r"\W*\Z)",
    re.IGNORECASE,
)
_LAST_CLAUSE = re.compile(r"[,(\u2013\u2014]| - ")

_BOUNDARY = re.compile(r"(?<=[.!?;])\s+|(?<![^\S\n])[^\S\n]*+\n\s*| {3,}")
_ABBREVIATION = re.compile(
    r"(?:\b(?:drs?|mrs?|ms|prof|approx|vs|st)|\A\W*\d\d?)\.\Z", re.IGNORECASE
)
_INITIAL = re.compile(r"(?:\b(?i:dr|by)\b[.:]?(?: [A-Z]\w+)?|\A)\s*(?:[A-Z]\. ?){0,2}[A-W]\.\Z")
_SURNAME = re.compile(r"[A-Z][\w'-]+(?:[,.(\r\n]|\Z| (?:at|on|by|via|in|of|and|who|was|MD)\b)")
_SIGNER = re.compile(rf"[A-Z]\w+ [A-Z]\. [A-Z][\w'-]+,? {_DEGREE}")
_OPEN_ENDED = re.compile(r"(?:,|\b(?:to|with|by|at|on|and|of|the|was|were|via|for))\Z", re.I)
_RULE = re.compile(r"[-=*([\s]*|_{4,}")
_WRAPPED = 55  # A line at least this long may have been broken by its width.


def without_sign_off(section: str) -> str:
    """A section up to its signature, less the sentences that say who was told of it."""
    parts = []
    for sentence, gap in _sentences(_SIGNED.sub(lambda found: f"\n\n{found[0]}", section)):
        line = " ".join(sentence[:600].split())
        if _SIGNATURE.match(line) or _SIGNED.match(line):
            break
        parts.append((sentence, _own_part(sentence, line), gap))
    is_cut = any(own != sentence for sentence, own, _ in parts)
    stated = _claims("\n".join(own for _, own, _ in parts)) if is_cut else set()
    kept: list[str] = []
    for sentence, own, gap in parts:
        # "Dr. X was told of the pneumothorax" stays if nothing else names it.
        if own := sentence if own != sentence and _claims(sentence) - stated else own:
            kept += [own, gap]
        elif kept and "\n" in gap:
            kept[-1] = gap
    while kept and _RULE.fullmatch(kept[-2]):
        del kept[-2:]
    return "".join(kept).strip()


def _claims(text: str) -> set[str]:
    return {finding.name for finding in read_findings(text) if finding.status != "absent"}


def _own_part(sentence: str, line: str) -> str:
    """What is left of a sentence without its paperwork: all of it, a finding, or nothing."""
    if _STAMP.match(line):
        return ""
    told = _TOLD.search(line)
    if not told or not _WHOM.search(line):
        return sentence
    before = line[: told.start()]
    if _NOT_TOLD.search(before) or _IN_REPORT.match(line, told.end()):
        return sentence
    subject = _JOINS.sub("", before)
    if _NO_FINDING.match(subject):
        return ""
    clauses = list(_LAST_CLAUSE.finditer(subject))
    if clauses and _NO_FINDING.match(subject[clauses[-1].end() :].strip()):
        subject = subject[: clauses[-1].start()].rstrip()
    return f"{subject}."


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each sentence or short line, and the white space after it."""
    start = 0
    for gap in _BOUNDARY.finditer(text):
        before = text[max(start, gap.start() - _WRAPPED) : gap.start()]
        if _ends_sentence(before, gap[0], text[gap.end() : gap.end() + 40]):
            yield text[start : gap.start()], gap[0]
            start = gap.end()
    yield text[start:], ""


def _ends_sentence(before: str, gap: str, after: str) -> bool:
    if gap.count("\n") > 1 or before.endswith(";"):
        return True
    if after[:1].islower() and before.lower().endswith((".m.", ".d.")):
        return False
    if _ABBREVIATION.search(before) or (_INITIAL.search(before) and _SURNAME.match(after)):
        return False
    if _SIGNER.match(f"{before} {after}"):
        return False
    if before.endswith((".", "!", "?")):
        return True
    if _OPEN_ENDED.search(before) or after[:1].islower():
        return False
    is_short = "\n" in before or len(before) < _WRAPPED
    return is_short or bool(re.match(r"\d\d?[.)] |[-*] |[A-Z][a-z]", after))
