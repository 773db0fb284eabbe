"""Reading the manual: its pages, code blocks, commands, links and anchors."""

import re
import shutil
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELLS = ("bash", "sh", "console")

# With no program on its path, Bash expands loops, quotes and variables, and only says what it
# would have run.
_RECORDER = r"""
command_not_found_handle() { printf '%s\037' "$@"; printf '\036'; }
cd() { :; }; source() { :; }
set -eu
"""


def tokens(page):
    for token in MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8")):
        yield from (token, *(token.children or ()))


def blocks(page):
    """Each code block's language and text."""
    found = (token for token in tokens(page) if token.type in ("fence", "code_block"))
    return [(token.info.strip(), token.content) for token in found]


def commands(language, text, folder):
    """The words of each command that a shell block runs."""
    if language == "console":
        text = "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", text, re.MULTILINE))
    result = subprocess.run(
        [shutil.which("bash"), "--restricted", "-c", _RECORDER + text.replace(".venv/bin/", "")],
        env={"PATH": str(folder / "no-programs"), "SLURM_ARRAY_TASK_ID": "1"},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert not result.stderr, text + result.stderr
    return [line.split("\x1f")[:-1] for line in result.stdout.split("\x1e")[:-1]]


def mentions(page):
    """The code that stands within sentences and tables."""
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and not re.match(r"[a-z]+:", link)]


def anchors(page):
    """Headings as GitHub names them."""
    found = list(tokens(page))
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    names = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
    return {
        f"{name}-{earlier}" if (earlier := names[:n].count(name)) else name
        for n, name in enumerate(names)
    }
