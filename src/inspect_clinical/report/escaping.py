"""Names as text in Markdown and in LaTeX, whatever they hold."""

import re

from inspect_clinical.report.wording import one_line

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, LaTeX would read these as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def as_markdown(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[#+-]", r"\\\g<0>", text)


def as_latex(text: str, breakable: bool = False) -> str:
    """Text that LaTeX sets as it is. A `breakable` one may break after `/`, `_` or `=`."""
    ends = "/_=" if breakable else ""
    return "".join(
        _LATEX.get(x, x) + (r"\allowbreak{}" if x in ends else "") for x in one_line(text)
    )
