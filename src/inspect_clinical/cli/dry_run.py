"""What `run --dry-run` prints."""

import re
from collections.abc import Sequence

import click

from inspect_clinical._errors import ClinicalError
from inspect_clinical.cli.output import print_table
from inspect_clinical.runs.estimate import Cell, Estimate, estimate, is_restricted
from inspect_clinical.runs.folders import Extent
from inspect_clinical.runs.plan import Plan, Row
from inspect_clinical.solvers.render import prompt_of

# In a record, these could rewrite what the terminal has shown.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show_dry_run(plan: Plan, extent: Extent) -> None:
    """Print the plan, and fail if the real run would."""
    found = estimate(plan, extent)
    # Examples first: they are long, and the tables should be what stays on the screen.
    for suite in dict.fromkeys(row.job.entry.suite for row in plan.rows):
        _example(next(row for row in plan.rows if row.job.entry.suite == suite))
    _tasks(plan, extent)
    if found.cells:
        _tokens(found.cells)
    _destinations(found)
    click.echo("\nThis was a dry run: no model was called, and no log was written.")
    if found.problems:
        raise ClinicalError("\n\n".join(["The real run would stop.", *found.problems]))


def _example(row: Row) -> None:
    warning = " (restricted: treat it as patient data)" * is_restricted(row.task)
    click.echo(f"== An example prompt of {row.job.entry.name}{warning}")
    for message in prompt_of(row.task.dataset, row.task.dataset[0]):
        click.echo(f"[{message.role}]\n{_CONTROL.sub('', message.text)}\n")


def _tasks(plan: Plan, extent: Extent) -> None:
    click.echo("== Tasks")
    lines = []
    for row in plan.rows:
        data = (row.task.metadata or {})["data"]
        samples = extent.limit_for(row.task) or len(row.task.dataset)
        baselines = [e.name.removeprefix("baseline/") for e in row.entrants if e.is_baseline]
        name = data["name"] + " (synthetic)" * data["synthetic"]
        lines.append(
            (row.job.entry.name, name, data["access"], f"{samples:,}", ", ".join(baselines))
        )
    print_table(("task", "data", "access", "samples", "baselines"), lines)
    for name, reason in plan.not_run.items():
        click.echo(f"Not run: {name}: {reason}.")


def _tokens(cells: Sequence[Cell]) -> None:
    click.echo("\n== Estimated tokens and cost")
    lines = [
        (
            cell.task,
            cell.model,
            f"{cell.samples - cell.done:,}" + f" of {cell.samples:,}" * bool(cell.done),
            f"{cell.tokens:,}",
            f"{cell.longest:,}",
            _window(cell),
            f"{cell.budget:,}",
            _cost([cell]),
        )
        for cell in cells
    ]
    for model in dict.fromkeys(cell.model for cell in cells):
        if len(own := [cell for cell in cells if cell.model == model]) > 1:
            calls, tokens = sum(c.samples - c.done for c in own), sum(c.tokens for c in own)
            lines.append(("all", model, f"{calls:,}", f"{tokens:,}", "", "", "", _cost(own)))
    header = ("task", "model", "calls", "prompt tokens", "longest", "window", "reply cap", "cost")
    print_table(header, lines)
    if any(cell.cost for cell in cells):
        click.echo("Cost runs from the prompts alone to every reply reaching its cap.")
    else:
        click.echo("For costs, give prices with --model-cost-config FILE.")


def _window(cell: Cell) -> str:
    if cell.window is None:
        return "unknown"
    # Perplexity, whose cap is one token, reads a long text in windows.
    return f"{cell.window:,}" + " TOO SHORT" * (cell.longest >= cell.window and cell.budget > 1)


def _cost(cells: Sequence[Cell]) -> str:
    costs = [cell.cost for cell in cells if cell.cost]
    if not costs:
        return "no price"
    return " to ".join(f"${sum(ends):,.2f}" for ends in zip(*costs, strict=True))


def _destinations(found: Estimate) -> None:
    click.echo("\n== Destinations of restricted data")
    if not found.destinations:
        click.echo("None: all of this data is open.")
        return
    lines = [(*key, ", ".join(tasks)) for key, tasks in found.destinations.items()]
    print_table(("model", "destination", "permission", "tasks"), lines)
