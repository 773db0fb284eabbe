"""`inspect-clinical icu`: cohorts, and whole test sets without Inspect's cost for a sample."""

import json
from pathlib import Path
from typing import Any

import click

from inspect_clinical._files import write_file
from inspect_clinical._messages import listed, print_table
from inspect_clinical.cli.options import FILE, PATH, pairs_option
from inspect_clinical.icu.terms import TASKS, Task

_task = click.argument("task", type=click.Choice(TASKS), metavar="TASK")
_split = click.option(
    "--split", type=click.Choice(["test", "validation"]), default="test", help="Of the cohort."
)
_decimal = click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="If 1,234 is ambiguous."
)


@click.group()
def icu() -> None:
    """Build ICU cohorts, fit baselines on them, and score prediction files."""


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
@click.argument("cohort", type=PATH)
@click.option("--clean", is_flag=True, help="Correct the reference's quirks.")
@click.option("--partial", is_flag=True, help="Accept event tables with rows removed.")
@click.option("--events", type=PATH, help="The table of events, if not named events.*.")
@click.option("--columns", multiple=True, metavar="OURS=YOURS,...", help="Your column names.")
@click.option("--groups", multiple=True, metavar="COLUMN,...", help="To break figures down by.")
@click.option("--seed", default=0, help="For a split that the source does not give.")
@click.option(
    "--test-share",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Draw a new split with this share of patients for test, such as 0.5. 1 is all of them.",
)
@click.option("--codes", type=FILE, help="A code map for a MEDS folder.")
@_decimal
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="If 01/02/2024 is ambiguous.")
def build(source: str, cohort: Path, columns: tuple[str, ...], **options: Any) -> None:
    """Build the folder COHORT from SOURCE.

    SOURCE is a name or a folder from the list below, or your own table of stays.
    """
    from inspect_clinical.icu.build.draft import Options
    from inspect_clinical.icu.build.summary import summary
    from inspect_clinical.icu.load import build_cohort
    from inspect_clinical.icu.sources import NAMES

    pairs = [pair.partition("=") for text in columns for pair in text.split(",") if pair.strip()]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise click.UsageError("--columns takes our name and then yours, as in stay=EncounterID.")
    options["columns"] = {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
    groups = (name.strip() for text in options["groups"] for name in text.split(","))
    options["groups"] = tuple(filter(None, groups))
    click.echo(summary(build_cohort(source, cohort, Options(**options)).manifest))
    place = f"./{cohort}" if str(cohort) in NAMES else cohort  # Or it would be taken for a source.
    click.echo(f"\nBuilt. Give it to an ICU task with -T data={place}")


@icu.command()
@click.argument("cohort")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--format", "form", type=click.Choice(["folders", "meds"]), default="folders", help="See above."
)
def export(cohort: str, folder: Path, form: str) -> None:
    """Write COHORT inside DIR as the reference's task folders and listfiles, or as MEDS labels."""
    from inspect_clinical.icu.export import export_cohort
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.meds_files import export_labels

    write = export_labels if form == "meds" else export_cohort
    for written in write(load_cohort(cohort), folder):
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
@pairs_option(
    "-M", "settings", "A setting, as for `inspect eval`, fitted_on=COHORT or load=FOLDER."
)
@click.option("--predictions", type=FILE, help="Write a prediction for every test row here.")
@click.option("--meds-predictions", "meds", type=PATH, help="Write them for meds-evaluation.")
@click.option("--save", type=PATH, help="Copy the model to this folder.")
@_split
@click.option("--demographics", is_flag=True, help="Give it age and sex too.")
def train(task: Task, predictions: Path | None, save: Path | None, **given: Any) -> None:
    """Fit a baseline. It is cached, so `--model baseline/NAME` then starts at once.

    TASK is mortality, decompensation, length_of_stay or phenotyping.
    """
    from inspect_clinical.baselines.icu.fitting import check_save_folder, fitted
    from inspect_clinical.icu.cohort import demographic, samples_to_score
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.meds_files import check_predictions, write_meds_predictions
    from inspect_clinical.icu.predictions import write_predictions
    from inspect_clinical.tasks.icu.home import with_home

    cohort, meds = load_cohort(given["data"]), given["meds"]
    cohort = demographic(cohort) if given["demographics"] else cohort
    # A fit can take hours, so what could stop the rest is checked first.
    if save:
        check_save_folder(save)
    if meds:
        check_predictions(meds, task)
    if predictions or meds:
        samples = samples_to_score(cohort, task, given["split"])
    fit = fitted(given["model"].removeprefix("baseline/"), task, cohort, given["settings"])
    if save:
        with_home(fit, fit.card.tasks).save(save)
    if predictions or meds:
        values = fit.predict(task, cohort, samples)
    if predictions:
        write_predictions(predictions, task, samples, values)
    if meds:
        write_meds_predictions(meds, cohort, task, samples, values)
    card = fit.card
    click.echo(f"baseline/{card.name} was fitted on {card.cohort} in {card.seconds:,} s.")
    if card.chosen:
        click.echo(f"Chosen: {json.dumps(card.chosen)}")
    for path in filter(None, (save, predictions, meds)):
        click.echo(f"Wrote {path}")


@icu.command()
@_task
@click.argument("predictions", type=FILE)
@click.option("--listfile", type=FILE, help="The samples and labels, in the reference's format.")
@click.option("--data", metavar="COHORT", help="In place of --listfile: take them from a cohort.")
@_split
@click.option(
    "--resample",
    type=click.Choice(["patient", "row"]),
    default="patient",
    help="What the intervals draw. Rows are the paper's way, and too narrow for hourly tasks.",
)
@_decimal
@click.option("--out", type=FILE, help="Write the reference's JSON here.")
def score(
    task: Task, predictions: Path, listfile: Path | None, out: Path | None, **given: Any
) -> None:
    """Score the file PREDICTIONS, with the measures and intervals of a log.

    TASK is mortality, decompensation, length_of_stay or phenotyping.
    """
    from inspect_clinical.icu.cohort import samples_to_score
    from inspect_clinical.icu.load import load_cohort
    from inspect_clinical.icu.predictions import read_listfile
    from inspect_clinical.tasks.icu.prediction_files import score_file

    if (listfile is None) == (given["data"] is None):
        raise click.UsageError("Give the labels with either --listfile FILE or --data COHORT.")
    if out and out.resolve() in (path.resolve() for path in (predictions, listfile) if path):
        raise click.UsageError(f"--out would replace {out}. Choose another file.")
    if listfile:
        samples = read_listfile(listfile, task, given["decimal"])
    else:
        samples = samples_to_score(load_cohort(given["data"]), task, given["split"])
    scored = score_file(task, predictions, samples, given["resample"], given["decimal"])
    rows = [
        (name, *(f"{x:.4f}".replace("nan", "undefined") for x in xs))
        for name, xs in scored.figures.items()
    ]
    print_table(("figure", "value", "2.5%", "97.5%"), rows)
    click.echo("\n" + ", ".join(f"{name} {size:.0f}" for name, size in scored.counts.items()))
    for name, reason in scored.undefined.items():
        click.echo(f"Undefined, because {reason}: {name}.")
    if out:
        write_file(out, json.dumps(scored.summary, indent=2) + "\n")
        click.echo(f"Wrote {out}")
