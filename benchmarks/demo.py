"""`inspect-clinical demo`, against the demo of an earlier commit in the same environment.

Each runs as a whole command with an empty cache, as in a fresh clone. It needs the git history.
"""

import compileall
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from _timing import command, target

# Its baselines went through Inspect's loop, and it had no study.
EARLIER = "b5fc67a"
ROOT = Path(__file__).resolve().parents[1]


def demo(folder):
    """The processor seconds of the demo of the package in `folder/src`."""
    # Unless the package looks installed, Inspect searches every other one for each log's header.
    source = (folder / "src").rename(folder / "site-packages")
    compileall.compile_dir(source, quiet=1)
    (details := source / "inspect_clinical.dist-info").mkdir()
    for name in ("METADATA", "entry_points.txt"):
        (details / name).write_text(distribution("inspect_clinical").read_text(name))
    # No weights are found, so neither side runs a neural metric.
    return command(["demo"], folder, PYTHONPATH=source, HF_HUB_CACHE=folder)


def both():
    with tempfile.TemporaryDirectory() as now, tempfile.TemporaryDirectory() as then:
        shutil.copytree(ROOT / "src/inspect_clinical", Path(now, "src/inspect_clinical"))
        archive = subprocess.check_output(["git", "archive", EARLIER, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", then], input=archive, check=True)
        return demo(Path(now)), demo(Path(then))


def main():
    # The better of two, since in a new environment the first run also compiles the libraries.
    ours, theirs = map(min, zip(both(), both(), strict=True))
    detail = f"({ours:.1f} s against {theirs:.1f} s)"
    return target(f"the demo over {EARLIER}'s", ours / theirs, at_most=0.5, detail=detail)


if __name__ == "__main__":
    sys.exit(not main())
