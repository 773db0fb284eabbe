"""What every benchmark shares: timing, and one line for each target."""

import os
import resource
import subprocess
import sys
import time


def timed(function, *, repeats=1, clock=time.process_time):
    """The shortest time of some calls, and the last result.

    Processor time is the default because a busy machine disturbs it least.
    """
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        result = function()
        best = min(best, clock() - start)
    return best, result


def command(words, folder, **variables):
    """The processor seconds of one `inspect-clinical` command, run and cached in a folder."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    variables |= {"INSPECT_CLINICAL_CACHE": folder / "cache", "INSPECT_LOG_DIR": folder / "logs"}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    line = [sys.executable, "-c", "from inspect_clinical.cli import main; main()", *map(str, words)]
    seconds, done = timed(
        lambda: subprocess.run(
            line, cwd=folder, env=environment, capture_output=True, text=True, check=False
        ),
        clock=spent,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return seconds


def target(name, value, *, at_least=None, at_most=None, detail=""):
    """Print a measured figure beside its target, and return whether it is met."""
    met = value >= at_least if at_least is not None else value <= at_most
    bound = f">= {at_least}" if at_least is not None else f"<= {at_most}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.2f} (target {bound}) {detail}")
    return met
