"""`review` and `agreement`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, listed, print_table
from inspect_clinical.cli.options import FILE, PATH, role_option

if TYPE_CHECKING:
    from inspect_clinical.review.measure import Agreement
    from inspect_clinical.review.results import Subset

_MTS_DIALOG = "mts_dialog"
_COUNT = click.IntRange(0)
_SUBSETS = {
    "random": "the random sample",
    "all": "all rated summaries",
    "slice": "a slice",
    "worst": "without a random sample",
}


@click.command()
@click.argument("logs", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=FILE, help="The .xlsx file to write. It must be new.")
@click.option("--worst", type=_COUNT, default=30, help="Each task's cases with most errors.")
@click.option("--random", type=_COUNT, default=30, help="Each task's cases drawn at random.")
@click.option("--seed", default=0, help="Decides the sample and the order.")
@click.option("--baselines", is_flag=True, help="Have the automatic baselines rated too.")
def review(
    logs: tuple[Path, ...], out: Path, worst: int, random: int, seed: int, baselines: bool
) -> None:
    """Write a blinded workbook of the summaries in LOGS, for a clinician. It holds patient text."""
    from inspect_clinical.review.cases import read_pools
    from inspect_clinical.review.selection import choose
    from inspect_clinical.review.workbook import PATIENT_TEXT, check_destination, write_workbook

    check_destination(out)
    if not worst and not random:
        raise ClinicalError("--worst and --random are both 0, which leaves no case to rate.")
    entries = [x for pool in read_pools(logs) for x in choose(pool, worst, random, seed, baselines)]
    if not entries:
        raise ClinicalError(
            "There is nothing to rate: no arm of yours gave a summary. Add its logs, or "
            "--baselines."
        )
    write_workbook(entries, out)
    rows = sum(len(entry.summaries) for entry in entries)
    click.echo(f"Wrote {rows:,} summaries of {len(entries):,} cases to {out}\n{PATIENT_TEXT}")
    click.echo("Keep the logs: `inspect-clinical agreement` needs them to read the ratings.")


@click.command()
@click.argument("sheet", type=PATH)
@click.argument("logs", nargs=-1, type=PATH)
@click.option(
    "--out",
    type=FILE,
    help="The .csv file to write, for `report --agreement`. By default agreement.csv, or for "
    "mts_dialog a name for each judge and limit.",
)
@role_option
@click.option(
    "--limit", type=click.IntRange(1), help="For mts_dialog: how many of its 400 summaries."
)
def agreement(
    sheet: Path, logs: tuple[Path, ...], out: Path | None, roles: Sequence[str], limit: int | None
) -> None:
    """Measure each scorer in LOGS against the ratings in SHEET, beside ROUGE-L.

    Other raters' copies may follow SHEET. With mts_dialog in its place, and no LOGS, measure a
    judge against that dataset's ratings.
    """
    if str(sheet) == _MTS_DIALOG:
        if logs:
            raise ClinicalError("mts_dialog brings its own summaries, so give it no logs.")
        subsets, out = _on_mts_dialog(roles, limit, out)
    elif roles or limit:
        raise ClinicalError(
            "--model-role and --limit are for mts_dialog. To measure a judge against your own "
            "ratings, add it to the logs with `inspect-clinical rescore`."
        )
    else:
        out = out or Path("agreement.csv")
        subsets = _on_sheets(sheet, logs, out)
    for subset in subsets:
        _print(subset)
    click.echo("\nHigher is better agreement: 1 is perfect and 0 is none. Intervals are 95%.")
    if any(subset.name == "worst" for subset in subsets) or len(subsets) > len(
        {subset.ratings for subset in subsets}
    ):
        click.echo(
            "A scorer chose the worst cases, which biases its figure. Cite the random sample."
        )
    click.echo(f"The result, without patient text: {out}")


def _on_mts_dialog(
    roles: Sequence[str], limit: int | None, out: Path | None
) -> tuple[list["Subset"], Path]:
    from inspect_ai.model import GenerateConfig

    from inspect_clinical.judge.panel import Panel
    from inspect_clinical.review.mts_dialog import measure_judge
    from inspect_clinical.review.results import check_destination
    from inspect_clinical.study.models import judges

    panel = Panel([x.load() for x in judges(roles, GenerateConfig(), None)]) if roles else None
    # One judge's result, which was paid for, must not replace another's.
    parts = ("agreement", _MTS_DIALOG, panel and digest(panel.label)[:6], limit and f"first{limit}")
    out = out or Path("-".join(str(part) for part in parts if part) + ".csv")
    check_destination(out)
    return measure_judge(panel, limit, out), out


def _on_sheets(sheet: Path, rest: Sequence[Path], out: Path) -> list["Subset"]:
    from inspect_clinical.review.cases import read_pools
    from inspect_clinical.review.ratings import read_sheet
    from inspect_clinical.review.results import check_destination, write_results
    from inspect_clinical.review.unblind import measure_sheets

    def is_logs(path: Path) -> bool:
        return path.is_dir() or path.suffix in (".eval", ".json")

    logs = list(filter(is_logs, rest))
    copies = {path.resolve(): path for path in (sheet, *rest) if not is_logs(path)}
    if is_logs(sheet) or not logs:
        raise ClinicalError(
            "Give the filled workbook first, and then the logs that it was made from: their .eval "
            "files, or a folder that exists."
        )
    check_destination(out)
    subsets = measure_sheets(list(map(read_sheet, copies.values())), read_pools(logs))
    write_results(subsets, out)
    return subsets


def _print(subset: "Subset") -> None:
    from inspect_clinical.report.wording import capitalised, one_line, with_span

    click.secho(f"\n{one_line(capitalised(subset.ratings))}: {_SUBSETS[subset.name]}", bold=True)
    noted: dict[str, list[str]] = {}
    for each in (x for x in subset.agreements if x.note):
        noted.setdefault(f"against {each.rating}: {each.note}", []).append(_name(each))
    notes = [f"{listed(names, 'and')} {note}" for note, names in noted.items()]
    rows = [
        (
            *(x.rating, _name(x), str(x.n), str(x.left_out), with_span(x.figures["kendall"])),
            *(with_span(x.differences.get("kendall", "")), with_span(x.figures["pearson"])),
        )
        for x in subset.agreements
    ]
    figures = ("Kendall's tau", "minus ROUGE-L's", "Pearson's r")
    print_table(("rating", "scorer", "n", "no score", *figures), rows)
    for pair in subset.raters:
        figure = f"{with_span(pair.figure)} on {pair.figure.n} summaries"
        reason = f", as {pair.note}" if pair.note else ""
        notes.append(
            "Kendall's tau between raters {} and {}: ".format(*pair.numbers) + figure + reason
        )
    for note in notes:
        click.echo(f"{note}.")
    if subset.shares:
        click.echo()
        shares = [
            (one_line(x.arm), x.note or with_span(x.figure), *map(str, counts))
            for x in subset.shares
            for counts in [(x.figure.n, x.unrated, x.unanswered)]
        ]
        print_table(
            ("model", "share with a significant error", "n", "unrated", "no answer"), shares
        )


def _name(each: "Agreement") -> str:
    from inspect_clinical.report.wording import one_line

    name, model = each.scorer
    return one_line(f"{name} ({model})") if model else name
