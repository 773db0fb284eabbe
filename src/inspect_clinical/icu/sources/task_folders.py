"""Task folders that the reference built. Their listfiles say what the samples are."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.decoding import open_bytes, open_text
from inspect_clinical.data.tables import Table, iter_table, read_table
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.readings import Collector, plain_number
from inspect_clinical.icu.build.reference import split_of
from inspect_clinical.icu.build.splits import crossing
from inspect_clinical.icu.sources.eicu import EICU
from inspect_clinical.icu.sources.mimic_iii import MIMIC
from inspect_clinical.icu.sources.mimic_iv import MIMIC_IV
from inspect_clinical.icu.sources.sample import PATIENT_PREFIX
from inspect_clinical.icu.terms import Task

_BATCH_STAYS = 100
# Nothing that could lead out of the folder.
_FILE = rf"^([^/\\:\x00]+)_episode\d+{terms.FILE_SUFFIX}$"
# By the form of their patients' ids.
_ORIGINS = {r"^0\d\d-\d+$": EICU, r"^1\d{7}$": MIMIC_IV, r"^\d+$": MIMIC}


def _find(folder: Path, options: Options) -> Files:
    """The task folders inside a folder, or the folder itself if it is one."""
    inside = {
        task: folder / name for task, name in terms.FOLDERS.items() if (folder / name).is_dir()
    }
    train = _find_listfiles(folder)["train"]
    if inside or not train.is_file():
        return inside
    tasks = {name: task for task, name in terms.FOLDERS.items()}
    header = _header_of(train)
    if folder.resolve().name in tasks:
        return {tasks[folder.resolve().name]: folder}
    if header == ["stay", "y_true"]:
        return {"mortality": folder}
    raise ClinicalError(
        f"{folder} is a task folder, but its name does not say of which task. "
        f"Rename it to one of {', '.join(tasks)}."
    )


def _read(folders: Files, options: Options, scratch: Path) -> Draft:
    """Read each stay's series once, from a folder that has the whole of it if there is one."""
    listed = {task: _read_listfiles(folder, task) for task, folder in folders.items()}
    samples = {task: rows for task, (rows, _) in listed.items()}
    stays = _stays(samples)
    members = {task: set(rows["file"].unique()) for task, rows in samples.items()}
    skipped = Skipped()
    collector = Collector(scratch, skipped)
    header: list[str] = []
    with progress("Reading series", len(stays)) as advance:
        for part in stays.iter_slices(_BATCH_STAYS):
            frames = []
            for number, file, split in part.select("number", "file", "split").iter_rows():
                side = "test" if split == "test" else "train"
                copies = {t: f / side / file for t, f in folders.items() if file in members[t]}
                path = _whole(copies)
                header = header or _header_of(path)
                frames.append(_series(path, header).with_columns(number=pl.lit(number, pl.UInt32)))
            cells = pl.concat(frames).unpivot(
                index=["number", "hours"], variable_name="position", value_name="text"
            )
            names = {str(index): name for index, name in enumerate(header)}
            readings = cells.filter(pl.col("text") != "").with_columns(
                name=pl.col("position").replace_strict(names), value=plain_number(pl.col("text"))
            )
            collector.add(readings, path)
            advance(len(part))

    known = {variable.name: variable for variable in terms.VARIABLES}
    is_benchmark = known.keys() <= set(header)
    has_others = known.keys() != set(header[1:])
    found = collector.describe(stays["split"] == "train", {}) if has_others else {}
    found |= known if is_benchmark else {}
    variables = {name: found[name] for name in header[1:] if name in found}
    # Users add and drop variables, so one of the reference's misspelt names is sign enough.
    is_reference = any("Glascow" in name for name in header)
    known_ids = (x for form, x in _ORIGINS.items() if stays["patient"].str.contains(form).any())
    origin = next(known_ids, draft.OWN) if is_reference else draft.OWN
    if stays["patient"].str.starts_with(PATIENT_PREFIX).all():
        origin = replace(origin, synthetic=True)
    numbers = stays.select("file", "number")
    return Draft(
        origin=origin,
        variables=tuple(variables.values()),
        stays=_with_age_and_sex(stays, next(iter(folders.values())).resolve().parent / "root"),
        events=collector.events(variables),
        tasks=tuple(folders),
        exclusions={"in the listfiles": len(stays)},
        phenotypes=tuple(listed["phenotyping"][1]) if "phenotyping" in listed else (),
        samples={task: rows.join(numbers, on="file") for task, rows in samples.items()},
        skipped=skipped,
    )


def _stays(samples: Mapping[Task, pl.DataFrame]) -> pl.DataFrame:
    stays = pl.concat(
        rows.drop("hours", "label").unique(["file", "split"], keep="first", maintain_order=True)
        for rows in samples.values()
    )
    problem = "this patient is in another split too. Keep each patient in one split."
    _refuse_row(stays.filter(crossing(stays)), problem)
    stays = stays.select("file", "patient", "split").unique().sort("file").with_row_index("number")
    outcomes: dict[Task, dict[str, pl.Expr]] = {
        "mortality": {"mortality": pl.col("label")},
        "phenotyping": {"phenotypes": pl.col("label"), "los": pl.col("hours")},
    }
    if "phenotyping" not in samples:
        outcomes["length_of_stay"] = {"los": (pl.col("hours") + pl.col("label")).round(6)}
    for task, columns in outcomes.items():
        if task in samples:
            rows = samples[task].unique("file", keep="first").select("file", **columns)
            stays = stays.join(rows, on="file", how="left", maintain_order="left")
    return stays.with_columns(stay=pl.col("file").str.strip_suffix(terms.FILE_SUFFIX))


def _whole(copies: Mapping[Task, Path]) -> Path:
    """The copy of a series that runs to discharge, once all copies are seen to agree."""
    contents = {}
    for task, path in copies.items():
        with open_bytes(path) as handle:
            contents[task] = handle.read().splitlines()
    *_, fullest = copies
    for task, lines in contents.items():
        whole = contents[fullest]
        if lines != (whole[: len(lines)] if task == "mortality" else whole):
            raise ClinicalError(
                f"{copies[task]} and {copies[fullest]} differ. One is cut short, or they come "
                "from different builds. Build the folders again, or import one at a time."
            )
    return copies[fullest]


def _series(path: Path, header: Sequence[str]) -> pl.DataFrame:
    table = read_table(path, header)
    if header[:1] != ["Hours"] or table.frame.columns != list(header):
        raise ClinicalError(
            f"{path}, line 1: the columns are not Hours and then the same variables as in the "
            "other series. Build the folder again."
        )
    hours = table.frame.select(plain_number(pl.col("Hours"))).to_series()
    refuse(table, hours.is_null(), "Hours is not a possible time. Build the folder again.")
    # By position, so that no variable's name can clash with one of ours.
    cells = {str(index): table.frame[name] for index, name in enumerate(header) if index}
    return pl.DataFrame({"hours": hours, **cells})


def _with_age_and_sex(stays: pl.DataFrame, root: Path) -> pl.DataFrame:
    """Task folders hold neither, but the reference's `root` folder beside them does."""
    path = root / "all_stays.csv"
    if not path.is_file():
        return stays
    columns = ("subject_id", "intime", "gender", "age")
    table = read_table(path, columns)
    table.require(*columns)
    episode = pl.int_range(1, pl.len() + 1).over("subject_id")
    people = table.frame.sort("intime", maintain_order=True).select(
        stay=pl.format("{}_episode{}", "subject_id", episode),
        age=plain_number(pl.col("age")),
        sex=pl.when(pl.col("gender").is_in(["F", "M"])).then("gender"),
    )
    people = people.with_columns(age=draft.stored_age(people["age"]))
    return stays.join(people, on="stay", how="left", maintain_order="left")


def _header_of(path: Path) -> list[str]:
    """A CSV file's names as they are spelt, which `read_table` keeps only if it expects them."""
    with open_text(path) as handle:
        first = handle.readline(100_000).splitlines()[:1]
    return [name.strip() for name in next(csv.reader(first), []) if name.strip()]


def _find_listfiles(folder: Path) -> dict[str, Path]:
    """By split. The reference makes the three outer files in a last step, which may be skipped."""
    if (folder / terms.LISTFILES["validation"]).exists():
        return {split: folder / name for split, name in terms.LISTFILES.items()}
    return {part: folder / part / "listfile.csv" for part in ("train", "test")}


def _read_listfiles(folder: Path, task: Task) -> tuple[pl.DataFrame, list[str]]:
    """The samples, and the names of the label columns.

    The columns are `file`, `patient`, `split`, `hours`, `label`, and the row's `path` and `line`.
    """
    paths = _find_listfiles(folder)
    # MedFuse's port to MIMIC-IV adds each stay's id.
    named = [name for name in _header_of(paths["train"])[2:] if name != "stay_id"]
    labels = named if task == "phenotyping" else ["y_true"]
    keys = ["stay"] if task == "mortality" else ["stay", "period_length"]
    parts = []
    for split, path in paths.items():
        with open_text(path) as handle:
            if handle.readline() and not handle.read(1000).strip():
                continue
        for table in iter_table(path, [*keys, *labels]):
            fix = f"Restore the header of a listfile for {task}."
            table.require(*keys, *(labels or ["PHENOTYPE"]), fix=fix)
            parts.append(_samples(table, task, labels).with_columns(split=pl.lit(split)))
    if not parts:
        raise ClinicalError(f"{folder} lists no samples. Build it again.")
    rows = pl.concat(parts)
    if "validation" not in paths:
        held = (pl.col("split") == "train") & (split_of(pl.col("patient")) == "validation")
        rows = rows.with_columns(split=pl.when(held).then(pl.lit("validation")).otherwise("split"))
    key = pl.struct("file", "hours") if task in terms.HOURLY_TASKS else pl.col("file")
    _refuse_row(rows.filter(~key.is_first_distinct()), "this sample is listed twice. Remove one.")
    return rows, labels


def _refuse_row(faulty: pl.DataFrame, problem: str) -> None:
    if len(faulty):
        raise ClinicalError(f"{faulty['path'][0]}, line {faulty['line'][0]}: {problem}")


def _samples(table: Table, task: Task, labels: list[str]) -> pl.DataFrame:
    cells = Cells("point")
    files = table.frame["stay"].str.strip_chars()
    patients = files.str.extract(_FILE)
    problem = f"stay is not a name like 123_episode1{terms.FILE_SUFFIX}. Correct it."
    refuse(table, patients.is_null(), problem)
    hours = pl.repeat(terms.MORTALITY_HOURS, len(table), dtype=pl.Float64, eager=True)
    if task != "mortality":
        hours = cells.numbers(table, "period_length")
        problem = "period_length is not a possible time. Write the hours since admission."
        refuse(table, hours.is_null() | (hours < 0), problem)
    if task in terms.HOURLY_TASKS:
        refuse(table, hours != hours.floor(), "period_length is not a whole hour. Correct it.")
    if task == "length_of_stay":
        label = cells.numbers(table, "y_true")
        refuse(table, label.is_null() | (label < 0), "y_true is not the hours left. Correct it.")
    elif task == "phenotyping":
        each = pl.DataFrame({name: flags(table, name) for name in labels})
        label = each.select(pl.concat_list(pl.all())).to_series()
    else:
        label = flags(table, "y_true")
    columns = {"file": files, "patient": patients, "hours": hours, "label": label}
    return pl.DataFrame(columns).with_columns(path=pl.lit(str(table.path)), line=table.places)


SOURCE = CohortSource(
    title="the reference's task folders",
    read=_read,
    find=_find,
    holds="the reference's task folders (in-hospital-mortality and the others)",
)
