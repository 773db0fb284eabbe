"""`inspect-clinical icu`: cohorts for the ICU tasks."""

from pathlib import Path
from typing import Any

import click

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


@icu.command()
@click.argument("source")
@click.argument("cohort", type=_PATH)
@click.option("--clean", is_flag=True, help="MIMIC-III: correct the reference's quirks.")
@click.option("--partial", is_flag=True, help="MIMIC-III: accept event tables with rows removed.")
@click.option("--events", type=_PATH, help="Own tables: the events, if not named events.*.")
@click.option(
    "--columns",
    multiple=True,
    callback=_pairs,
    metavar="OURS=YOURS,...",
    help="Own tables: column names, as in stay=EncounterID.",
)
@click.option("--seed", default=0, help="For a split that the source does not give.  [default: 0]")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="If 1,234 is ambiguous.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="If 01/02/2024 is ambiguous.")
def build(source: str, cohort: Path, **options: Any) -> None:
    """Build the folder COHORT from SOURCE.

    SOURCE is a folder with raw MIMIC-III, the reference's task folders, Challenge 2012, or your
    own stays.csv and events.csv. It may also be your table of stays, or one of the names mimic_iii,
    mimic_iii_demo, challenge_2012 and sample.
    """
    from inspect_clinical.icu.build.draft import Options
    from inspect_clinical.icu.build.run import build_cohort
    from inspect_clinical.icu.summary import summary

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
    from inspect_clinical.icu.verify import verify_cohort

    checks = verify_cohort(load_cohort(cohort))
    for check in checks:
        click.echo(check)
    if any(check.faults for check in checks):
        raise SystemExit(1)
