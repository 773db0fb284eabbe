"""`report` and `export`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from inspect_clinical.cli.output import EXISTING_FILE, FILE, FOLDER, PATH, print_table

agreement_option = click.option(
    "--agreement",
    "agreements",
    multiple=True,
    type=EXISTING_FILE,
    help="A result of `agreement`, without which a judge is called unvalidated.",
)


@click.command()
@click.argument("logs", nargs=-1, required=True, type=PATH)
@click.option("--out", type=FOLDER, default="report", help="The folder to write.")
@click.option(
    "--alert-budget",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True),
    help="A share of ICU samples that may raise an alert. By default 0.05, 0.1 and 0.2.",
)
@agreement_option
def report(
    logs: tuple[Path, ...], out: Path, alert_budget: tuple[float, ...], agreements: Sequence[Path]
) -> None:
    """Compare the models in LOGS, files or folders, in a report without patient text."""
    make_report(logs, out, {}, alert_budget, agreements)


def make_report(
    logs: Sequence[Path],
    out: Path,
    not_run: Mapping[str, str],
    budgets: Sequence[float] = (),
    agreements: Sequence[Path] = (),
) -> None:
    """Write the report, print its verdicts, and name its page."""
    from inspect_clinical.comparison.analysis import analyse
    from inspect_clinical.report import wording
    from inspect_clinical.report.files import write_report

    found = analyse(logs, not_run, budgets, agreements)
    page = write_report(found, out)
    for analysis in found.analyses:
        names = [view.headline.name for view in analysis.by_measure]
        click.secho(f"\n{wording.one_line(analysis.title)}", bold=True)
        rows = []
        for x in analysis.ranked:
            label, size = wording.one_line(x.arm.label), f"{len(x.arm.ids):,}"
            figures = (wording.with_span(x.figures.get(name)) for name in names)
            rows.append((label, *figures, size, wording.share(x.shares["answered"])))
        print_table(("model", f"{names[0]} (95% interval)", *names[1:], "n", "answered"), rows)
        for view in analysis.by_measure:
            verdict, sentences = wording.outcome(view)
            click.echo(wording.one_line(" ".join([f"{verdict}.", *sentences])))
            if reversed_ranks := wording.disagreement(view):
                click.secho(wording.one_line(reversed_ranks), bold=True)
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
