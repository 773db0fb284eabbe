"""`report` and `export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspect_clinical._messages import print_table
from inspect_clinical.cli.options import EXISTING_FILE, FILE, FOLDER, PATH

if TYPE_CHECKING:
    from inspect_clinical.report.comparison import Comparison

reference_option = click.option(
    "--reference", metavar="ARM", help="The arm, or the model, that the others are held against."
)
budget_option = click.option(
    "--alert-budget",
    "alert_budgets",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="A share of ICU samples that may raise an alert. By default 0.05, 0.1 and 0.2.",
)
sensitivity_option = click.option(
    "--sensitivity",
    "sensitivities",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="A share of events to catch, for a threshold from the validation split. By default 0.8.",
)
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
@budget_option
@sensitivity_option
@reference_option
@agreement_option
def report(
    logs: tuple[Path, ...],
    out: Path,
    alert_budgets: Sequence[float],
    sensitivities: Sequence[float],
    reference: str | None,
    agreements: Sequence[Path],
) -> None:
    """Compare the models in LOGS, files or folders, in a report without patient text."""
    from inspect_clinical.comparison.analysis import analyse
    from inspect_clinical.comparison.question import Question
    from inspect_clinical.report.comparison import Comparison

    question = Question(reference=reference)
    comparison = Comparison(analyse(logs, {}, alert_budgets, agreements, question, sensitivities))
    show(comparison, comparison.write(out))


def show(comparison: "Comparison", page: Path) -> None:
    """Print a report's verdicts, and name its page."""
    from inspect_clinical.report import ward, wording

    found = comparison.report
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
        if brief := ward.in_brief(analysis):
            click.echo(f"\n{brief.caption}")
            cells = ([wording.one_line(wording.with_span(x)) for x in row] for row in brief.rows)
            print_table(brief.header, cells)
    click.echo()
    for remark in found.remarks:
        click.echo(wording.one_line(remark))
    if any(found.synthetic):
        click.echo("SYNTHETIC marks invented data, whose figures say nothing about clinical use.")
    click.echo(f"The report: {page}")


def show_briefly(comparison: "Comparison", page: Path) -> None:
    """Print the answers of a report's first page, and name it."""
    from inspect_clinical.report import wording
    from inspect_clinical.report.committee import committee

    for finding in committee(comparison.report).findings:
        click.secho(f"\n{wording.one_line(finding.analysis.title)}", bold=True)
        for line in filter(None, (f"{finding.answer} {finding.more}", finding.warning)):
            click.echo(wording.one_line(line).rstrip())
    click.echo(f"\nThe report: {page}")


@click.command()
@click.argument("logs", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=FILE, help="The file to write: .csv, .parquet or .xlsx.")
def export(logs: tuple[Path, ...], out: Path) -> None:
    """Write the score table of LOGS, a row for each arm, item and epoch. It holds patient text."""
    from inspect_clinical.report.export import PATIENT_TEXT, export_scores

    click.echo(f"Wrote {export_scores(logs, out):,} rows to {out}\n{PATIENT_TEXT}")
