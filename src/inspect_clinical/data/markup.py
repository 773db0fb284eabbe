"""A report's text without what the systems that it passed through wrote into it."""

import html
import re

_HL7 = re.compile(
    r"\\(\.(?:br|sp|ce|fi|nf|in|ti|sk) ?[+-]?\d{0,3}|X(?:[\dA-Fa-f]{2})+|[FSTREHN])\\"
)
_HL7_SIGNS = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\", "H": "", "N": ""}
_OBSERVATION = re.compile(r"(?<![^\r\n])OBX\|(?:[^|\r\n]*+\|){4}([^|\r\n]*+)")
# A tilde is also "about" and a range's dash, so a text must first show that it parts lines.
_SURE_REPEAT = re.compile(r"(?:[.:~] ?|[A-Za-z])~ ?(?:[A-Z](?!\d)|\d\d?[.)] )|\.~+\Z")
_REPEAT = re.compile(r"(?<=[.:~])~|(?<![\s(\d])~(?!\d)|~(?= ?[A-Z](?!\d)|\d\d?[.)] |~|\Z)")

# A backslash is also a slash, as in "left\right".
_SURE_ESCAPE = re.compile(r"\\[nrt](?![a-z])|[.:]\\n")
_ESCAPED_BREAK = re.compile(r"(?:\\{1,2}r)?\\{1,2}n|\\{1,2}r(?![a-z])")
_ESCAPED_TAB = re.compile(r"\\{1,2}t(?![a-z])")

_BLOCKS = "br|p|div|li|ul|ol|tr|td|th|table|tbody|thead|h[1-6]|hr|pre|section|paragraph|item"
_INLINE = "b|i|u|a|em|strong|span|font|sup|sub|html|body|meta|img|center|content|o:p"
# Only real tags with real attributes, so that "<3 cm and >1 cm" is none.
_TAG = re.compile(
    rf"</?(?:(?P<block>{_BLOCKS})|{_INLINE})"
    r"""(?:\s+[\w:-]+=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)){0,20}\s*+/?>"""
    r"|<(?P<hidden>style|script|title)\b[^<]*+</(?P=hidden)>|</?head>|<[!?][^<>]*+>",
    re.IGNORECASE,
)
# With its semicolon, or "PA&lateral" could lose letters.
_ENTITY = re.compile(r"&(?:amp;)?(?:#\d{1,7}|#[xX][\dA-Fa-f]{1,6}|[A-Za-z]\w{1,30});")
_SPACES = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\x00\u00ad\u200b\ufeff", "")
    | dict.fromkeys("\v\f\u2028\u2029", "\n")
)


def without_markup(text: str) -> str:
    """Undo Excel's and HL7's escapes, RTF, HTML and escaped line ends. Plain text is unchanged."""
    plain = _without_rtf(_without_hl7(_without_excel(text)))
    if _SURE_ESCAPE.search(plain):
        plain = _ESCAPED_TAB.sub(" ", _ESCAPED_BREAK.sub("\n", plain))
    # Entities first, since an export may have escaped the tags too.
    plain = _ENTITY.sub(lambda entity: html.unescape(html.unescape(entity[0])), plain)
    plain = _TAG.sub(lambda tag: "\n" if tag["block"] else "", plain).translate(_SPACES)
    if plain == text:
        return text
    # RTF and Excel write a rare character as two halves, which no file can store apart.
    plain = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"\r+\n?", "\n", plain))


def _without_excel(text: str) -> str:
    if "_x" not in text:
        return text  # Most reports have no such escape, and openpyxl is slow to import.
    from openpyxl.utils.escape import unescape

    return str(unescape(text))


def _without_hl7(text: str) -> str:
    text = "\n".join(_OBSERVATION.findall(text)) or text
    if "{\\rtf" in text:
        return text  # Its own control words would pass for escapes.
    if _SURE_REPEAT.search(text):
        text = _REPEAT.sub("\n", text)
    return _HL7.sub(_hl7_character, text)


def _hl7_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("X"):
        data = bytes.fromhex(code[1:])
        return data.decode("cp1252" if len(data) == 1 else "utf-8", "replace")
    return _HL7_SIGNS.get(code, "\n" if code.startswith((".br", ".sp", ".ce")) else " ")


def _without_rtf(text: str) -> str:
    if not re.search(r"\{\\rtf|\\pard?\b", text):
        return text
    from striprtf.striprtf import rtf_to_text

    try:
        return str(rtf_to_text(text, errors="replace"))
    except (ValueError, TypeError, LookupError, OverflowError):
        return ""  # Damaged beyond reading, so its row is excluded and counted.
