"""`inspect-clinical icu`: cohorts for the ICU tasks."""

from pathlib import Path
from typing import Any

import click

from inspect_clinical._errors import listed
from inspect_clinical.cli.icu_models import score, train

_PATH = click.Path(path_type=Path)


@click.group(commands=[train, score])
def icu() -> None:
    """Build ICU cohorts, fit baselines on them, and score prediction files."""


def _pairs(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [pair.partition("=") for text in given for pair in text.split(",") if pair.strip()]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise click.BadParameter("write our name and then yours, as in stay=EncounterID,age=Years")
    return {ours.strip(): theirs.strip() for ours, _, theirs in pairs}


class _ListingSources(click.Command):
    """Lists the sources only when help is asked for, since importing them loads polars."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from inspect_clinical.icu.sources import SOURCES

        rows = []
        for source in SOURCES:
            forms = list(source.names)
            if source.holds:
                forms.append(f"a folder with {source.holds}")
            flags = listed((f"--{name.replace('_', '-')}" for name in source.options), "and")
            rows.append((source.title, f"Give {listed(forms)}. Options: {flags}."))
        with formatter.section("Sources"):
            formatter.write_dl(rows)


@icu.command(cls=_ListingSources)
@click.argument("source")
@click.argument("cohort", type=_PATH)
@click.option("--clean", is_flag=True, help="Correct the reference's quirks.")
@click.option("--partial", is_flag=True, help="Accept event tables with rows removed.")
@click.option("--events", type=_PATH, help="The table of events, if not named events.*.")
@click.option(
    "--columns",
    multiple=True,
    callback=_pairs,
    metavar="OURS=YOURS,...",
    help="Your column names, as in stay=EncounterID.",
)
@click.option("--seed", default=0, help="For a split that the source does not give.  [default: 0]")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="If 1,234 is ambiguous.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="If 01/02/2024 is ambiguous.")
def build(source: str, cohort: Path, **options: Any) -> None:
    """Build the folder COHORT from SOURCE.

    SOURCE is a name or a folder from the list below, or your own table of stays.
    """
    from inspect_clinical.icu.build.draft import Options
    from inspect_clinical.icu.load import build_cohort, summary

    click.echo(summary(build_cohort(source, cohort, Options(**options)).manifest))
    click.echo(f"\nBuilt. Give it to an ICU task with -T data={cohort}")


@icu.command()
@click.argument("cohort")
@click.argument("folder", metavar="DIR", type=_PATH)
def export(cohort: str, folder: Path) -> None:
    """Write COHORT inside DIR as the reference's task folders and listfiles."""
    from inspect_clinical.icu.export import export_cohort
    from inspect_clinical.icu.load import load_cohort

    for written in export_cohort(load_cohort(cohort), folder):
        click.echo(f"Wrote {written}")


@icu.command()
@click.argument("cohort")
def verify(cohort: str) -> None:
    """Check a MIMIC-III COHORT against the authors' hashes. Exits with 1 if any differs."""
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.sources.mimic_iii.verify import verify_cohort

    checks = verify_cohort(load_cohort(cohort))
    for check in checks:
        click.echo(check)
    if any(check.faults for check in checks):
        raise SystemExit(1)
