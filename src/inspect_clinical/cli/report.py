"""`report`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from inspect_clinical.cli.output import print_table


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="report",
    show_default=True,
    help="The folder to write.",
)
@click.option(
    "--alert-budget",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True),
    help="A share of ICU samples that may raise an alert. By default 0.05, 0.1 and 0.2.",
)
def report(logs: tuple[Path, ...], out: Path, alert_budget: tuple[float, ...]) -> None:
    """Compare the models in LOGS, files or folders, in a report without patient text."""
    make_report(logs, out, alert_budgets=alert_budget)


def make_report(
    logs: Sequence[Path],
    out: Path,
    not_run: Mapping[str, str] | None = None,
    alert_budgets: Sequence[float] = (),
) -> None:
    """Write the report, print its verdicts, and name its page."""
    from inspect_clinical.report import wording
    from inspect_clinical.report.analysis import ALERT_BUDGETS, analyse
    from inspect_clinical.report.outcome import outcome
    from inspect_clinical.report.write import write_report

    found = analyse(logs, not_run, alert_budgets or ALERT_BUDGETS)
    page = write_report(found, out)
    for analysis in found.analyses:
        verdict, sentences = outcome(analysis)
        headline = analysis.family.headline
        click.secho(f"\n{wording.one_line(analysis.title)}", bold=True)
        rows = [
            (
                wording.one_line(summary.run.label),
                wording.with_span(summary.figures.get(headline)),
                f"{len(summary.run.ids):,}",
                wording.share(summary.shares["answered"]),
            )
            for summary in analysis.ranked
        ]
        print_table(("model", f"{headline} (95% interval)", "n", "answered"), rows)
        click.echo(wording.one_line(" ".join([f"{verdict}.", *sentences])))
    click.echo()
    for remark in (*found.cautions, *(f"Not run: {x}: {why}" for x, why in found.not_run.items())):
        click.echo(wording.one_line(remark))
    if any(found.synthetic):
        click.echo("SYNTHETIC marks invented data, whose figures say nothing about clinical use.")
    click.echo(f"The report: {page}")
