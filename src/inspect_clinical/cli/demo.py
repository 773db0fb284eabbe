"""`demo`."""

from pathlib import Path

import click

from inspect_clinical._errors import ClinicalError
from inspect_clinical.cli.output import print_table


@click.command()
@click.option("--model", help="A model to run beside the baselines, such as openai/gpt-4o-mini.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="logs/demo")
def demo(model: str | None, out: Path) -> None:
    """Run every suite on invented sample data. It needs no key and no network."""
    from inspect_clinical.tasks.demo import run_demo

    logs = run_demo(model, out)
    rows = []
    for log in logs:
        metadata = log.eval.metadata or {}
        figures = log.results.scores[0].metrics if log.results and log.results.scores else {}
        found = figures.get(metadata["headline"])
        value = f"{found.value:.3f}" if found else "none"
        rows.append((metadata["task"], log.eval.model, metadata["headline"], value, log.status))
    print_table(("task", "model", "figure", "value", "run"), rows)
    click.echo(f"\nThe data is synthetic. Read the logs with: inspect view --log-dir {out}")
    if any(log.status != "success" for log in logs):
        raise ClinicalError("A run failed. Its log has each sample's error.")
