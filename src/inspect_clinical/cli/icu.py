"""`inspect-clinical icu`: cohorts, and whole test sets without Inspect's cost for a sample."""

import json
import math
from pathlib import Path
from typing import Any

import click

from inspect_clinical._errors import listed
from inspect_clinical._files import write_text
from inspect_clinical.cli.output import pairs, print_table
from inspect_clinical.icu.terms import TASKS, Split, Task

_PATH = click.Path(path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_task = click.argument("task", type=click.Choice(TASKS), metavar="TASK")
_split = click.option(
    "--split",
    type=click.Choice(["test", "validation"]),
    default="test",
    show_default=True,
    help="The cohort's samples that the predictions are for.",
)
_decimal = click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="If 1,234 is ambiguous."
)


@click.group()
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
@_decimal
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
    from inspect_clinical.icu.verify import verify_cohort

    checks = verify_cohort(load_cohort(cohort))
    for check in checks:
        click.echo(check)
    if any(check.faults for check in checks):
        raise SystemExit(1)


@icu.command()
@_task
@click.option("--data", required=True, metavar="COHORT", help="As for -T data.")
@click.option("--model", required=True, metavar="NAME", help="Such as logistic or boosting.")
@click.option(
    "-M",
    "settings",
    multiple=True,
    callback=pairs,
    metavar="NAME=VALUE",
    help="A setting, as for `inspect eval`, or load=FOLDER for a saved model.",
)
@click.option("--predictions", type=_FILE, help="Write a prediction for every test row here.")
@click.option("--save", type=_PATH, help="Copy the model to this folder.")
@_split
def train(
    task: Task,
    data: str,
    model: str,
    settings: dict[str, str],
    predictions: Path | None,
    save: Path | None,
    split: Split,
) -> None:
    """Fit a baseline. It is cached, so `--model baseline/NAME` then starts at once.

    TASK is mortality, decompensation, length_of_stay or phenotyping.
    """
    from inspect_clinical.baselines.icu.fitting import check_save_folder, fitted
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.predictions import write_predictions
    from inspect_clinical.icu.subsample import samples_to_score

    cohort = load_cohort(data)
    # A fit can take hours, so what could stop the rest is checked first.
    if save:
        check_save_folder(save)
    if predictions:
        samples = samples_to_score(cohort, task, split)
    fit = fitted(model.removeprefix("baseline/"), task, cohort, settings)
    if save:
        fit.save(save)
    if predictions:
        write_predictions(predictions, task, samples, fit.predict(task, cohort, samples))
    card = fit.card
    click.echo(f"baseline/{card.name} was fitted on {card.cohort} in {card.seconds:,} s.")
    if card.chosen:
        click.echo(f"Chosen: {json.dumps(card.chosen)}")
    for path in filter(None, (save, predictions)):
        click.echo(f"Wrote {path}")


@icu.command()
@_task
@click.argument("predictions", type=_FILE)
@click.option("--listfile", type=_FILE, help="The samples and labels, in the reference's format.")
@click.option("--data", metavar="COHORT", help="In place of --listfile: take them from a cohort.")
@_split
@click.option(
    "--resample",
    type=click.Choice(["patient", "row"]),
    default="patient",
    show_default=True,
    help="What the intervals draw. Rows are the paper's way, and too narrow for hourly tasks.",
)
@_decimal
@click.option("--out", type=_FILE, help="Write the reference's JSON here.")
def score(
    task: Task,
    predictions: Path,
    listfile: Path | None,
    data: str | None,
    split: Split,
    out: Path | None,
    **options: Any,
) -> None:
    """Score the file PREDICTIONS, with the measures and intervals of a log.

    TASK is mortality, decompensation, length_of_stay or phenotyping.
    """
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.predictions import read_listfile
    from inspect_clinical.icu.subsample import samples_to_score
    from inspect_clinical.tasks.icu.prediction_files import score_file

    if (listfile is None) == (data is None):
        raise click.UsageError("Give the labels with either --listfile FILE or --data COHORT.")
    if out and out.resolve() in (path.resolve() for path in (predictions, listfile) if path):
        raise click.UsageError(f"--out would replace {out}. Choose another file.")
    if listfile:
        samples = read_listfile(listfile, task, options["decimal"])
    else:
        samples = samples_to_score(load_cohort(data), task, split)
    scored = score_file(task, predictions, samples, **options)
    rows = [(name, *map(_shown, numbers)) for name, numbers in scored.figures.items()]
    print_table(("figure", "value", "2.5%", "97.5%"), rows)
    click.echo("\n" + ", ".join(f"{name} {size:.0f}" for name, size in scored.counts.items()))
    for name, reason in scored.undefined.items():
        click.echo(f"Undefined, because {reason}: {name}.")
    if out:
        write_text(out, json.dumps(scored.summary, indent=2) + "\n")
        click.echo(f"Wrote {out}")


def _shown(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4f}"
