"""A hospital's own two tables: stays with their outcomes, and events."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import polars as pl

from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.data.cells import Cells, blank, ids, refuse, splits, words
from inspect_clinical.data.groups import group_columns
from inspect_clinical.data.own import EICU_IDS, MIMIC_IDS, is_credentialed
from inspect_clinical.data.tables import Table, iter_table, joined
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.outcomes import (
    PHENOTYPE,
    all_padded,
    allowed_tasks,
    flag_columns,
    hours_since,
    read_outcomes,
    require,
    require_clock,
    warn_of_midnight,
)
from inspect_clinical.icu.build.readings import Collector
from inspect_clinical.icu.build.splits import crossing, drawn_split, hold_out
from inspect_clinical.icu.build.write import write_frame
from inspect_clinical.icu.terms import FILE_SUFFIX

_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_PLACE = " place"
# Each table's columns, with the other names that they often go by.
_STAY = ("stay_id", "icustay_id", "patientunitstayid")
_COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    "stays": {
        "stay": _STAY,
        "patient": ("patient_id", "subject_id", "mrn", "uniquepid"),
        "split": (),
        "age": (),
        "sex": ("gender",),
        "admitted": ("intime",),
        "discharged": ("outtime",),
        "los_hours": (),
        "los_days": (),
        "mortality": ("in_hospital_mortality", "hospital_expire_flag"),
        "death_time": (),
        "death_hours": (),
    },
    "events": {
        "stay": _STAY,
        "time": ("charttime", "timestamp"),
        "hours": (),
        "variable": (),
        "value": (),
        "unit": ("units", "valueuom"),
    },
}
_NUMBERS = ("age", "los_hours", "los_days", "death_hours")
_TIMES = ("admitted", "discharged", "death_time")
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
# The forms of a patient's and a stay's id in MIMIC-IV, and in eICU.
_KNOWN_IDS = ((r"^1\d{7}$", r"^3\d{7}$"), (r"^0\d\d-\d+$", r"^\d{6,7}$"))


def _find(path: Path, options: Options) -> Files:
    """Any file is taken for a table of stays."""
    stays = path if path.is_file() else _find_table(path, "stays")
    if stays is None:
        return {}
    events = options.events or _find_table(stays.parent, "events")
    if events is None:
        raise ClinicalError(
            f"{stays} has no table of events beside it. Add events.csv, or give its path to "
            "`inspect-clinical icu build` with --events."
        )
    return {"stays": stays, "events": events}


def _find_table(folder: Path, kind: str) -> Path | None:
    """The file named `stays` or `events`, in any format that can be read."""
    names = {kind + suffix for suffix in _SUFFIXES}
    found = sorted(p for p in folder.iterdir() if p.name.lower().removesuffix(".gz") in names)
    if len(found) > 1:
        raise ClinicalError(
            f"{folder} has {listed((path.name for path in found), 'and')}. Keep one, or give the "
            "table of stays as the source and the other with --events."
        )
    return found[0] if found else None


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the events twice: first for how they spell numbers and dates, then for their values."""
    stays_path, events_path = paths["stays"], paths["events"]
    cells = Cells(options.decimal, options.date_order)
    table = joined(list(_batches(stays_path, "stays", options.columns)))
    require(table, "stay")
    cells.learn(table, _NUMBERS, _TIMES)
    # Age and sex are groups already.
    wanted = [name for name in options.groups if table.column_for(name) not in ("age", "sex")]
    groups, scores = group_columns(table, wanted), _scores(table, cells)
    spellings, last_batch, events = _survey(events_path, options, cells, scratch)
    used = (*_COLUMNS["stays"], *flag_columns(table), *map(table.column_for, wanted))
    if unused := [column for column in table.frame.columns if column not in used]:
        notice(
            f"{table.path}: not using {listed(unused)} in prompts or baselines. To use one as an "
            "outcome, map it with --columns."
        )
    stays = _read_stays(table, cells, options)
    tasks = allowed_tasks(stays, table)
    left = {"in the table of stays": len(stays)}
    if "los" in stays:
        kept = stays["los"].is_not_null()
        stays, groups, scores = (x.filter(kept) if x.width else x for x in (stays, groups, scores))
        left["with a length of stay"] = len(stays)

    skipped = Skipped()
    collector = Collector(scratch, skipped, any_case=True)
    units: dict[str, str] = {}
    only_midnights = "hours" not in last_batch
    for batch in events:
        if "hours" not in batch:
            require_clock(table, "admitted", cells)
        only_midnights = only_midnights and all_padded(batch, "time", cells)
        names = words(batch.frame["variable"]).str.to_lowercase().replace_strict(spellings)
        collector.add(_readings(batch, names, stays, cells, skipped), events_path)
        if "unit" in batch:
            _check_units(batch, names, units)
    if only_midnights:
        warn_of_midnight(last_batch, "time")
    if "hours" not in last_batch and all_padded(table, "admitted", cells):
        warn_of_midnight(table, "admitted")
    variables = collector.describe(stays["split"] == "train", units)
    if not variables:
        raise ClinicalError(
            f"{events_path} has no value for any stay of {stays_path}. Check that both spell the "
            "stays' ids alike, leading zeros included, and that values are numbers or categories."
        )
    # By the files' own headers, so that no mapping hides them, or else by the form of the ids.
    credentialed = is_credentialed(table, last_batch) or any(
        stays["patient"].str.contains(patient).all() and stays["stay"].str.contains(stay).all()
        for patient, stay in _KNOWN_IDS
    )
    return Draft(
        origin=replace(draft.OWN, credentialed=credentialed),
        variables=tuple(variables.values()),
        stays=stays,
        events=(rows.drop_nulls("value").drop("text") for rows in collector.events(variables)),
        tasks=tasks,
        exclusions=left,
        phenotypes=tuple(x[len(PHENOTYPE) :].replace("_", " ") for x in flag_columns(table)),
        skipped=skipped,
        scores=scores,
        groups=groups,
    )


def _scores(table: Table, cells: Cells) -> pl.DataFrame:
    """The columns that have no other use and hold only numbers, such as a severity score."""
    used = (*_COLUMNS["stays"], *flag_columns(table), "subject_id", *MIMIC_IDS, *EICU_IDS)
    # A copy, so that their spellings do not decide how any reading is read.
    others, cells = [x for x in table.frame.columns if x not in used], copy.deepcopy(cells)
    found = {}
    for column in others:
        with suppress(ClinicalError):
            if (values := cells.numbers(table, column)).count():
                found[table.saved_name(column)] = values
    return pl.DataFrame(found)


def _survey(
    path: Path, options: Options, cells: Cells, scratch: Path
) -> tuple[dict[str, str], Table, Iterator[Table]]:
    """The spelling to use for each lower-cased variable, one batch, and all of them over again."""
    names = []
    saved: list[Path] = []
    with progress(f"Reading rows of {path.name}") as advance:
        for table in _batches(path, "events", options.columns):
            for choices in (["stay"], ["variable"], ["value"], ["time", "hours"]):
                require(table, *choices)
            when = "hours" if "hours" in table else "time"
            used = [c for c in ("stay", "variable", "value", when, "unit") if c in table]
            table = replace(table, frame=table.frame.select(used))
            cells.learn(table, ["hours", "value"], ["time"])
            names.append(words(table.frame["variable"]).value_counts())
            saved.append(scratch / f"rows-{len(saved)}.parquet")
            placed = table.frame.with_columns(table.places.alias(_PLACE))
            write_frame(placed, saved[-1], scratch=True)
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
    spelt = counts["variable"]
    return dict(zip(spelt.str.to_lowercase(), spelt, strict=True)), table, again()


def _readings(
    table: Table, names: pl.Series, stays: pl.DataFrame, cells: Cells, skipped: Skipped
) -> pl.DataFrame:
    refuse(table, names == "", "variable is blank. Name it, or remove the row.")
    numbers = ids(table, "stay").replace_strict(
        stays["stay"], range(len(stays)), default=None, return_dtype=pl.UInt32
    )
    empty = blank(table.frame["value"])
    when = "hours" if "hours" in table else "time"
    untimed = blank(table.frame[when]) & ~empty
    refuse(table, untimed, f"{when} is blank. Fill it in, or remove the row.")
    if when == "hours":
        hours = cells.numbers(table, "hours")
    else:
        hours = hours_since(stays["admitted"].gather(numbers), table, "time", cells)
        problem = "this stay has no time of admission to count from. Fill in its admitted."
        refuse(table, hours.is_null() & numbers.is_not_null() & ~empty, problem)
    skipped.count("blank", names.filter(empty))
    skipped.count("of no listed stay", names.filter(numbers.is_null() & ~empty))
    rows = {"number": numbers, "hours": hours, "name": names, "text": words(table.frame["value"])}
    values = cells.numbers(table, "value", lenient=True)
    return pl.DataFrame({**rows, "value": values}).filter(~empty & numbers.is_not_null())


def _check_units(table: Table, names: pl.Series, units: dict[str, str]) -> None:
    stated = words(table.frame["unit"])
    rows = pl.DataFrame({"name": names, "unit": stated}).with_row_index()
    rows = rows.filter(~blank(stated) & ~blank(table.frame["value"]))
    for row, name, unit in rows.unique(["name", "unit"], keep="first", maintain_order=True).rows():
        if units.setdefault(name, unit).casefold() != unit.casefold():
            raise ClinicalError(
                f"{table.where(row)}: {name} is in {unit} here and in {units[name]} earlier. "
                "Convert it to one unit, or give each its own variable."
            )


def _batches(path: Path, kind: str, mapping: Mapping[str, str]) -> Iterator[Table]:
    """The table of `stays` or of `events`, in batches, under our names."""
    rename = _renames(kind, mapping)
    ours = _COLUMNS[kind]
    others = {other: name for name in ours for other in ours[name] if name not in rename}
    for table in iter_table(path, [*ours, *others], rename):
        frame, sources = table.frame, dict(table.sources)
        for other, name in others.items():
            if other in frame.columns and name not in frame.columns:
                frame, sources[name] = frame.rename({other: name}), sources.pop(other)
        yield replace(table, frame=frame, sources=sources)


def _renames(kind: str, mapping: Mapping[str, str]) -> dict[str, str]:
    rename = {}
    # A name such as `events.stay` is for one table alone, and overrides a plain `stay`.
    for key, theirs in sorted(mapping.items(), key=lambda pair: "." in pair[0]):
        table, _, name = key.rpartition(".")
        homes = [home for home, names in _COLUMNS.items() if name in names]
        if name.startswith(PHENOTYPE):
            homes = ["stays"]
        if not homes or table not in ("", *homes):
            known = dict.fromkeys([*_COLUMNS["stays"], f"{PHENOTYPE}NAME", *_COLUMNS["events"]])
            raise ClinicalError(f"There is no column {key} to map. Choose from {listed(known)}.")
        if kind in homes and table in ("", kind):
            rename[name] = theirs
    return rename


def _read_stays(table: Table, cells: Cells, options: Options) -> pl.DataFrame:
    """A draft's stays. An outcome that the table does not allow has no column."""
    names = ids(table, "stay")
    refuse(table, ~names.is_first_distinct(), "this stay is on an earlier row too. Remove one.")
    if "patient" not in table:
        notice(f"{table.path} has no column patient, so each stay counts as another patient.")
    columns = {"stay": names, "patient": ids(table, "patient") if "patient" in table else names}
    if "admitted" in table:
        columns["admitted"] = cells.times(table, "admitted")
    columns |= read_outcomes(table, cells) | _person(table, cells)
    stays = _split(pl.DataFrame(columns), table, options)
    order = ["admitted", "stay"] if "admitted" in table else ["stay"]
    episodes = stays.select(pl.int_range(1, pl.len() + 1).over("patient", order_by=order))
    files = [
        f"{quote(patient, safe='')}_episode{episode}{FILE_SUFFIX}"
        for patient, episode in zip(stays["patient"], episodes.to_series(), strict=True)
    ]
    return stays.with_columns(file=pl.Series(files))


def _person(table: Table, cells: Cells) -> dict[str, pl.Series]:
    person = {}
    if "age" in table:
        # De-identified tables spell the oldest ages in these ways.
        oldest = table.frame["age"].str.contains(r"^\s*(>\s*89|(>=|≥)\s*90|90\s*\+)\s*$")
        age = cells.numbers(table, "age", lenient=True).set(oldest, 90)
        faulty = age.is_null() & ~blank(table.frame["age"]) | (age < 0)
        refuse(table, faulty, "age is not a number of years. Correct it, or leave it blank.")
        person["age"] = draft.stored_age(age)
    if "sex" in table:
        text = words(table.frame["sex"]).str.to_lowercase()
        person["sex"] = text.replace_strict(_SEXES, default=None)
        if others := (person["sex"].is_null() & ~blank(text)).sum():
            notice(f"{table.path}: {others:,} stays have a sex other than F or M, kept as unknown.")
    return person


def _split(stays: pl.DataFrame, table: Table, options: Options) -> pl.DataFrame:
    if "split" not in table:
        return drawn_split(stays, options)
    stays = stays.with_columns(split=splits(table))
    if options.test_share is not None:
        return drawn_split(stays, options)
    problem = "this patient is in another split on an earlier row. Keep each in one split."
    refuse(table, crossing(stays), problem)
    has_validation = (stays["split"] == "validation").any()
    return stays if has_validation else hold_out(stays, "validation", options.seed)


SOURCE = CohortSource(
    title="your own tables",
    read=_read,
    find=_find,
    holds="your own stays.csv and events.csv",
    options=("events", "columns", "seed", "decimal", "date_order", "groups", "test_share"),
)
