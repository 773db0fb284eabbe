"""`report` and `export`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from inspect_clinical.cli.output import FILE, FOLDER, PATH, print_table


@click.command()
@click.argument("logs", nargs=-1, required=True, type=PATH)
@click.option("--out", type=FOLDER, default="report", help="The folder to write.")
@click.option(
    "--alert-budget",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True),
    help="A share of ICU samples that may raise an alert. By default 0.05, 0.1 and 0.2.",
)
def report(logs: tuple[Path, ...], out: Path, alert_budget: tuple[float, ...]) -> None:
    """Compare the models in LOGS, files or folders, in a report without patient text."""
    make_report(logs, out, {}, alert_budget)


def make_report(
    logs: Sequence[Path], out: Path, not_run: Mapping[str, str], budgets: Sequence[float] = ()
) -> None:
    """Write the report, print its verdicts, and name its page."""
    from inspect_clinical.compare.analysis import analyse
    from inspect_clinical.report import wording
    from inspect_clinical.report.files import write_report

    found = analyse(logs, not_run, budgets)
    page = write_report(found, out)
    for analysis in found.analyses:
        verdict, sentences = wording.outcome(analysis)
        headline = analysis.headline.name
        click.secho(f"\n{wording.one_line(analysis.title)}", bold=True)
        rows = []
        for x in analysis.ranked:
            label, size = wording.one_line(x.arm.label), f"{len(x.arm.ids):,}"
            figure = wording.with_span(x.figures.get(headline))
            rows.append((label, figure, size, wording.share(x.shares["answered"])))
        print_table(("model", f"{headline} (95% interval)", "n", "answered"), rows)
        click.echo(wording.one_line(" ".join([f"{verdict}.", *sentences])))
    click.echo()
    for remark in found.remarks:
        click.echo(wording.one_line(remark))
    if any(found.synthetic):
        click.echo("SYNTHETIC marks invented data, whose figures say nothing about clinical use.")
    click.echo(f"The report: {page}")


@click.command()
@click.argument("logs", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=FILE, help="The file to write: .csv, .parquet or .xlsx.")
def export(logs: tuple[Path, ...], out: Path) -> None:
    """Write the score table of LOGS, a row for each arm, item and epoch. It holds patient text."""
    from inspect_clinical.report.export import PATIENT_TEXT, export_scores

    click.echo(f"Wrote {export_scores(logs, out):,} rows to {out}\n{PATIENT_TEXT}")
