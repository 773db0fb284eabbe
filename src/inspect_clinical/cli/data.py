"""`list` and `fetch`."""

from pathlib import Path

import click

from inspect_clinical._messages import ClinicalError, print_table
from inspect_clinical.cli.options import FOLDER


@click.command("list")
def list_tasks() -> None:
    """List the tasks, and whether each one's data is ready."""
    from inspect_clinical.data.fetch import readiness
    from inspect_clinical.data.sources import source
    from inspect_clinical.tasks.index import TASKS

    rows = [
        (task.name, task.suite, entry.name, entry.access, readiness(entry))
        for task in TASKS.values()
        for entry in [source(task.sources()[0])]
    ]
    print_table(("task", "suite", "default data", "access", "state"), rows)
    click.echo(
        "\nRun one with: inspect eval inspect_clinical/TASK --model PROVIDER/MODEL\n"
        "Every task also takes -T data=sample (bundled, invented) and -T data=PATH."
    )


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--to",
    type=FOLDER,
    help="A folder to fill, for use as INSPECT_CLINICAL_DATA. By default, the cache.",
)
def fetch(names: tuple[str, ...], to: Path | None) -> None:
    """Download data and metric weights, checking each file.

    With no NAMES, every open source. The weights are bert_score, bleurt and radgraph.
    """
    from inspect_clinical.data import fetch as fetching

    failed = []
    for name in fetching.fetchable(names):
        try:
            click.echo(f"{name}: {fetching.fetch(name, to)}")
        except ClinicalError as error:
            click.echo(f"{name}: {error}", err=True)
            failed.append(name)
    if failed:
        raise ClinicalError(f"Not fetched: {', '.join(failed)}.")
