"""What a dry run prints."""

import re
from collections.abc import Sequence

from inspect_clinical._messages import ClinicalError, listed, print_table
from inspect_clinical.report import wording
from inspect_clinical.solvers.render import prompt_of
from inspect_clinical.study.design import Study
from inspect_clinical.study.estimate import Estimate, TokenEstimate, estimate
from inspect_clinical.study.pilot import Need, needs
from inspect_clinical.study.plan import Plan
from inspect_clinical.study.resume import RunOptions

# In a record, these could rewrite what the terminal has shown.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show_dry_run(plan: Plan, study: Study) -> None:
    """Print the plan, and fail if the real run would."""
    found = estimate(plan, study.options)
    # Examples first: they are long, and the tables should be what stays on the screen.
    suites = {x.task.declaration.suite or x.name: x for x in reversed(plan.tasks)}
    for planned in (x for x in plan.tasks if x in suites.values()):
        warning = "" if planned.task.access == "open" else " (restricted: treat it as patient data)"
        print(f"== An example prompt of {planned.name}{warning}")
        for message in prompt_of(planned.task.dataset, planned.task.dataset[0]):
            print(f"[{message.role}]\n{_CONTROL.sub('', message.text)}\n")
    _tasks(plan, study.options)
    if found.cells:
        _tokens(found.cells, "`prices: FILE`" if study.from_file else "--model-cost-config FILE")
    open_questions = []
    tasks = list(zip(plan.tasks, found.runs, strict=True))
    for (planned, runs), (after, later) in zip(tasks, [*tasks[1:], tasks[0]], strict=True):
        if not planned.calibrates:
            open_questions += needs(planned, runs, plan.judges, later if after.calibrates else ())
    if open_questions:
        _needs(open_questions)
    _destinations(found)
    print("\nThis was a dry run: no model was called, and no log was written.")
    if found.problems:
        raise ClinicalError("\n\n".join(["The real run would stop.", *found.problems]))


def _tasks(plan: Plan, options: RunOptions) -> None:
    print("== Tasks")
    lines = []
    for planned in plan.tasks:
        data = (planned.task.metadata or {})["data"]
        samples = options.samples(planned.task)
        baselines = [x.label.removeprefix("baseline/") for x in planned.candidates if x.is_baseline]
        name = f"{data['name']} (synthetic)" if data["synthetic"] else data["name"]
        lines.append((planned.name, name, data["access"], f"{samples:,}", ", ".join(baselines)))
    print_table(("task", "data", "access", "samples", "baselines and predictions"), lines)
    for name, reason in plan.not_run.items():
        print(f"Not run: {name}: {reason}.")


def _tokens(cells: Sequence[TokenEstimate], prices: str) -> None:
    print("\n== Estimated tokens and cost")
    lines = []
    for x in cells:
        calls = f"{x.samples - x.done:,}" + (f" of {x.samples:,}" if x.done else "")
        window = "unknown" if x.window is None else f"{x.window:,}"
        # Perplexity, whose cap is one token, reads a long text in windows.
        window += " TOO SHORT" if x.window and x.longest >= x.window and x.budget > 1 else ""
        longest = f"{x.longest:,}" if x.all_measured else f"{x.longest:,} or more"
        sizes = f"{x.tokens:,}", longest, window, f"{x.budget:,}"
        lines.append((x.task, x.label, calls, *sizes, _cost([x])))
    for model in dict.fromkeys(cell.label for cell in cells):
        if len(own := [cell for cell in cells if cell.label == model]) > 1:
            total, tokens = sum(c.samples - c.done for c in own), sum(c.tokens for c in own)
            lines.append(("all", model, f"{total:,}", f"{tokens:,}", "", "", "", _cost(own)))
    header = ("task", "model", "calls", "prompt tokens", "longest", "window", "reply cap", "cost")
    print_table(header, lines)
    if any(cell.is_judge for cell in cells):
        print("A grader is called for each summary of every model and baseline.")
    if any(cell.likely_cost is not None for cell in cells):
        print('A cost that is "about" goes by the tokens that the finished samples took.')
    if any(cell.cost and cell.likely_cost is None for cell in cells):
        print("A range runs from the prompts alone to every reply reaching its cap.")
    if not any(cell.cost for cell in cells):
        print(f"For costs, give prices with {prices}.")
    if raised := [cell for cell in cells if cell.reachable > cell.budget]:
        print(
            f"If {listed(dict.fromkeys(x.model for x in raised))} runs out of tokens while "
            f"reasoning, the sample is asked up to twice more, with a cap of up to "
            f"{max(x.reachable for x in raised):,}. --max-tokens rules that out."
        )


def _cost(cells: Sequence[TokenEstimate]) -> str:
    ranges = [x.cost if x.likely_cost is None else (x.likely_cost,) * 2 for x in cells]
    if not any(ranges):
        return "no price"
    low, high = map(sum, zip(*filter(None, ranges), strict=True))
    is_measured = all(cell.likely_cost is not None for cell in cells)
    return f"about ${low:,.2f}" if is_measured else f"${low:,.2f} to ${high:,.2f}"


def _needs(found: Sequence[Need]) -> None:
    print("\n== Samples that would tell, going by the finished ones")
    lines = []
    for x in found:
        a, b = x.pair.a.label, x.pair.b.label
        question = f"Is {a} no worse than {b}?" if x.no_worse else f"{a} or {b}?"
        so_far = f"{x.pair.measure.name} {x.pair.figure.value:+.3f} on {x.pair.figure.n:,}"
        needed = ["no size would", "", ""]
        if x.samples:
            short = f" (the data has {x.available:,})" if x.samples > x.available else ""
            cost = "no price" if x.cost is None else f"about ${x.cost:,.2f}"
            needed = [f"{x.samples:,}{short}", f"{x.calls:,}", cost]
        lines.append([x.task, wording.one_line(question), so_far, *needed])
    print_table(("task", "question", "so far", "samples", "further calls", "cost"), lines)
    print(
        "Each size answers its question four times in five, if the difference so far is the true "
        "one. Calls and cost take every arm to that size. Choose the limit once: to keep adding "
        "samples until a verdict comes makes a false one likelier."
    )


def _destinations(found: Estimate) -> None:
    print("\n== Destinations of restricted data")
    if not found.destinations:
        print("None: all of this data is open.")
        return
    lines = [(*key, ", ".join(tasks)) for key, tasks in found.destinations.items()]
    print_table(("recipient", "destination", "permission", "tasks"), lines)
