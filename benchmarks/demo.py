"""`inspect-clinical demo`, against the demo of an earlier commit in the same environment.

Each runs as a whole command with an empty cache, as in a fresh clone. It needs the git history.
"""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

from _timing import command, target

# Its baselines went through Inspect's loop, and it had no study.
EARLIER = "b5fc67a"
ROOT = Path(__file__).resolve().parents[1]


def demo(source):
    compileall.compile_dir(source, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        # No weights are found, so neither side runs a neural metric.
        return command(["demo"], Path(folder), PYTHONPATH=source, HF_HUB_CACHE=folder)


def main():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", EARLIER, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        # Today's goes first, so it pays for compiling any library that has not yet been used.
        ours, theirs = demo(ROOT / "src"), demo(Path(folder, "src"))
    detail = f"({ours:.1f} s against {theirs:.1f} s)"
    return target(f"the demo over {EARLIER}'s", ours / theirs, at_most=0.5, detail=detail)


if __name__ == "__main__":
    sys.exit(not main())
