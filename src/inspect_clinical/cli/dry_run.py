"""What `run --dry-run` prints."""

import re
from collections.abc import Sequence

import click

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.cli.output import print_table
from inspect_clinical.solvers.render import prompt_of
from inspect_clinical.study.estimate import Estimate, TokenEstimate, estimate
from inspect_clinical.study.plan import Plan
from inspect_clinical.study.resume import RunOptions

# In a record, these could rewrite what the terminal has shown.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show_dry_run(plan: Plan, options: RunOptions) -> None:
    """Print the plan, and fail if the real run would."""
    found = estimate(plan, options)
    # Examples first: they are long, and the tables should be what stays on the screen.
    suites = {x.task.declaration.suite or x.name: x for x in reversed(plan.tasks)}
    for planned in (x for x in plan.tasks if x in suites.values()):
        warning = "" if planned.task.access == "open" else " (restricted: treat it as patient data)"
        click.echo(f"== An example prompt of {planned.name}{warning}")
        for message in prompt_of(planned.task.dataset, planned.task.dataset[0]):
            click.echo(f"[{message.role}]\n{_CONTROL.sub('', message.text)}\n")
    _tasks(plan, options)
    if found.cells:
        _tokens(found.cells)
    _destinations(found)
    click.echo("\nThis was a dry run: no model was called, and no log was written.")
    if found.problems:
        raise ClinicalError("\n\n".join(["The real run would stop.", *found.problems]))


def _tasks(plan: Plan, options: RunOptions) -> None:
    click.echo("== Tasks")
    lines = []
    for planned in plan.tasks:
        data = (planned.task.metadata or {})["data"]
        samples = options.samples(planned.task)
        baselines = [e.name.removeprefix("baseline/") for e in planned.candidates if e.is_baseline]
        name = f"{data['name']} (synthetic)" if data["synthetic"] else data["name"]
        lines.append((planned.name, name, data["access"], f"{samples:,}", ", ".join(baselines)))
    print_table(("task", "data", "access", "samples", "baselines"), lines)
    for name, reason in plan.not_run.items():
        click.echo(f"Not run: {name}: {reason}.")


def _tokens(cells: Sequence[TokenEstimate]) -> None:
    click.echo("\n== Estimated tokens and cost")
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
        click.echo("A grader is called for each summary of every model and baseline.")
    if any(cell.likely_cost is not None for cell in cells):
        click.echo('A cost that is "about" goes by the tokens that the finished samples took.')
    if any(cell.cost and cell.likely_cost is None for cell in cells):
        click.echo("A range runs from the prompts alone to every reply reaching its cap.")
    if not any(cell.cost for cell in cells):
        click.echo("For costs, give prices with --model-cost-config FILE.")
    if raised := [cell for cell in cells if cell.reachable > cell.budget]:
        click.echo(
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


def _destinations(found: Estimate) -> None:
    click.echo("\n== Destinations of restricted data")
    if not found.destinations:
        click.echo("None: all of this data is open.")
        return
    lines = [(*key, ", ".join(tasks)) for key, tasks in found.destinations.items()]
    print_table(("recipient", "destination", "permission", "tasks"), lines)
