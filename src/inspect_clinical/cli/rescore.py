"""`rescore`."""

from pathlib import Path

import click

from inspect_clinical.cli.output import pairs, print_table


@click.command()
@click.argument("log", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write; it may be LOG itself. By default, beside it as *-rescored.",
)
@click.option(
    "-T",
    "overrides",
    multiple=True,
    callback=pairs,
    metavar="NAME=VALUE",
    help="An argument that decides only the scoring, such as -T metrics=all or -T resample=row.",
)
def rescore(log: Path, out: Path | None, overrides: dict[str, str]) -> None:
    """Score a log's replies again, without calling or loading its model."""
    from inspect_clinical.study.rescore import rescore as rescore_log

    result, written = rescore_log(log, out, overrides)
    figures = result.results.scores[0].metrics if result.results else {}
    print_table(("figure", "value"), [(name, f"{m.value:.6g}") for name, m in figures.items()])
    click.echo(f"\nWrote {written}")
