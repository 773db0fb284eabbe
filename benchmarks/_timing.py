"""What every benchmark shares: timing, and one line for each target."""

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


def target(name, value, *, at_least=None, at_most=None, detail=""):
    """Print a measured figure beside its target, and return whether it is met."""
    met = value >= at_least if at_least is not None else value <= at_most
    bound = f">= {at_least}" if at_least is not None else f"<= {at_most}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.2f} (target {bound}) {detail}")
    return met
