"""A hospital's own two tables as a draft."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import progress
from inspect_clinical.data.cells import Cells, blank, refuse
from inspect_clinical.data.names import ids, words
from inspect_clinical.data.tables import Table
from inspect_clinical.icu.build import own_stays
from inspect_clinical.icu.build.collect import Collector
from inspect_clinical.icu.build.draft import Draft, Options, Skipped
from inspect_clinical.icu.build.identity import OWN
from inspect_clinical.icu.build.own_columns import iter_own, require, require_clock, since
from inspect_clinical.icu.build.write import write_frame

_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_PLACE = " place"


def find_table(folder: Path, kind: str) -> Path | None:
    """The file named `stays` or `events`, in any format that can be read."""
    names = {kind + suffix for suffix in _SUFFIXES}
    found = sorted(p for p in folder.iterdir() if p.name.lower().removesuffix(".gz") in names)
    if len(found) > 1:
        raise ClinicalError(
            f"{folder} has {listed((path.name for path in found), 'and')}. Keep one, or give the "
            "table of stays as the source and the other with --events."
        )
    return found[0] if found else None


def draft_own(stays_path: Path, events_path: Path, options: Options, scratch: Path) -> Draft:
    """Read the events twice: first for how they spell numbers and dates, then for their values."""
    cells = Cells(options.decimal, options.date_order)
    batches = list(iter_own(stays_path, "stays", options.columns))
    table = replace(
        batches[0],
        frame=pl.concat(batch.frame for batch in batches),
        places=pl.concat(batch.places for batch in batches),
    )
    require(table, "stay")
    cells.learn(table, own_stays.NUMBERS, own_stays.TIMES)
    spellings, events = _survey(events_path, options, cells, scratch)
    stays = own_stays.read_stays(table, cells, options.seed)
    tasks = own_stays.allowed_tasks(stays, table)
    left = {"in the table of stays": len(stays)}
    if "los" in stays:
        stays = stays.drop_nulls("los")
        left["with a length of stay"] = len(stays)

    skipped = Skipped()
    collector = Collector(scratch, skipped)
    units: dict[str, str] = {}
    for batch in events:
        if "hours" not in batch:
            require_clock(table, "admitted", cells)
        collector.add(_readings(batch, stays, spellings, units, cells, skipped), events_path)
    variables = collector.describe(stays["split"] == "train", units)
    if not variables:
        raise ClinicalError(
            f"{events_path} has no value for any stay of {stays_path}. Check that both spell the "
            "stays' ids alike, leading zeros included, and that values are numbers or categories."
        )
    return Draft(
        origin=OWN,
        variables=tuple(variables.values()),
        stays=stays,
        events=(rows.drop_nulls("value").drop("text") for rows in collector.events(variables)),
        tasks=tasks,
        exclusions=left,
        phenotypes=own_stays.phenotype_names(table),
        skipped=skipped,
    )


def _survey(
    path: Path, options: Options, cells: Cells, scratch: Path
) -> tuple[dict[str, str], Iterator[Table]]:
    """The spelling to use for each lower-cased variable, and the batches over again."""
    names = []
    saved: list[Path] = []
    with progress(f"Reading rows of {path.name}") as advance:
        for table in iter_own(path, "events", options.columns):
            for choices in (["stay"], ["variable"], ["value"], ["time", "hours"]):
                require(table, *choices)
            when = "hours" if "hours" in table else "time"
            used = [c for c in ("stay", "variable", "value", when, "unit") if c in table]
            table = replace(table, frame=table.frame.select(used))
            cells.learn(table, ["hours", "value"], ["time"])
            names.append(words(table.frame["variable"]).value_counts())
            saved.append(scratch / f"rows-{len(saved)}.parquet")
            write_frame(
                table.frame.with_columns(table.places.alias(_PLACE)), saved[-1], scratch=True
            )
            advance(len(table))
    counts = pl.concat(names).group_by("variable").sum().sort("count", "variable")

    def again() -> Iterator[Table]:
        with progress(f"Checking {path.name}", len(saved)) as advance:
            for file in saved:
                frame = pl.read_parquet(file.read_bytes())
                file.unlink()
                yield replace(table, frame=frame.drop(_PLACE), places=frame[_PLACE])
                advance(1)

    # The commonest spelling comes last, and so wins.
    return dict(
        zip(counts["variable"].str.to_lowercase(), counts["variable"], strict=True)
    ), again()


def _readings(
    table: Table,
    stays: pl.DataFrame,
    spellings: dict[str, str],
    units: dict[str, str],
    cells: Cells,
    skipped: Skipped,
) -> pl.DataFrame:
    names = words(table.frame["variable"]).str.to_lowercase().replace_strict(spellings)
    refuse(table, names == "", "variable is blank. Name it, or remove the row.")
    numbers = ids(table, "stay").replace_strict(
        stays["stay"], range(len(stays)), default=None, return_dtype=pl.UInt32
    )
    empty = blank(table.frame["value"])
    when = "hours" if "hours" in table else "time"
    refuse(
        table, blank(table.frame[when]) & ~empty, f"{when} is blank. Fill it in, or remove the row."
    )
    if when == "hours":
        hours = cells.numbers(table, "hours")
    else:
        hours = since(stays["admitted"].gather(numbers), table, "time", cells)
        problem = "this stay has no time of admission to count from. Fill in its admitted."
        refuse(table, hours.is_null() & numbers.is_not_null() & ~empty, problem)
    if "unit" in table:
        _check_units(table, names, empty, units)
    skipped.count("blank", names.filter(empty))
    skipped.count("of no listed stay", names.filter(numbers.is_null() & ~empty))
    rows = {"number": numbers, "hours": hours, "name": names, "text": words(table.frame["value"])}
    values = cells.numbers(table, "value", lenient=True)
    return pl.DataFrame({**rows, "value": values}).filter(~empty & numbers.is_not_null())


def _check_units(table: Table, names: pl.Series, empty: pl.Series, units: dict[str, str]) -> None:
    stated = words(table.frame["unit"])
    rows = pl.DataFrame({"name": names, "unit": stated}).with_row_index()
    rows = rows.filter(~blank(stated) & ~empty)
    for row, name, unit in rows.unique(["name", "unit"], keep="first", maintain_order=True).rows():
        if units.setdefault(name, unit).casefold() != unit.casefold():
            raise ClinicalError(
                f"{table.where(row)}: {name} is in {unit} here and in {units[name]} earlier. "
                "Convert it to one unit, or give each its own variable."
            )
