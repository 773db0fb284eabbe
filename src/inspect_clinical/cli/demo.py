"""`demo`."""

from pathlib import Path

import click

from inspect_clinical.cli.run import MAX_RETRIES, conclude


@click.command()
@click.option("--model", help="A model to run beside the baselines, such as openai/gpt-4o-mini.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="logs/demo",
    show_default=True,
    help="Where the report goes. The logs go in OUT/logs.",
)
def demo(model: str | None, out: Path) -> None:
    """Run every suite on invented sample data, then report. It needs no key and no network."""
    from inspect_clinical.study.demo import run_demo

    conclude(run_demo(model, out / "logs", MAX_RETRIES), out)
