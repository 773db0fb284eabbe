"""A dataset in the Medical Event Data Standard, through a code map."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._files import write_file
from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.data.cells import refuse, splits
from inspect_clinical.data.sources import Origin
from inspect_clinical.data.tables import read_table
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import clean, dated, diagnoses
from inspect_clinical.icu.build.code_map import (
    FACTS,
    MIMIC_IV_CODES,
    NEEDED,
    READINGS,
    CodeMap,
    blank_map,
    read_code_map,
)
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.meds_stays import read_diagnoses, read_stays
from inspect_clinical.icu.build.shards import Shards, has_codes
from inspect_clinical.icu.build.spill import ArraySpill
from inspect_clinical.icu.build.splits import drawn_split
from inspect_clinical.icu.sources.mimic_iv import DEMO_STAYS

MEDS = Origin("meds", "", "restricted", credentialed=True)
MIMIC_IV_MEDS = replace(MEDS, name="mimic_iv_meds")
DEMO = "mimic_iv_demo_meds"

SPLITS, DESCRIPTIONS = "metadata/subject_splits.parquet", "metadata/codes.parquet"
DATASET, CODE_MAP = "metadata/dataset.json", "metadata/code_map.yaml"
_KEYS = {key: number for number, key in enumerate((*READINGS, *FACTS))}
_READINGS_IN_GROUP = 100_000
_LONG_AGO = -(2**62)
_CODES_SHOWN, _FAMILIES_SHOWN, _CODES_LISTED = 10, 30, 5000


def _find(folder: Path, options: Options) -> Files:
    """Shards lie anywhere under `data`. Without `metadata` beside it, their columns must say so."""
    found = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.glob("data/**/*.parquet"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    further = {name: folder / name for name in (SPLITS, DESCRIPTIONS, DATASET, CODE_MAP)}
    further = {name: path for name, path in further.items() if path.is_file()}
    if further and not found:
        raise ClinicalError(f"{folder} looks like MEDS but has no Parquet file in data/. Add them.")
    if not found or not (further or options.codes or has_codes(next(iter(found.values())))):
        return {}
    return found | further


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the shards once, keeping the benchmark's events in `scratch`."""
    paths = {**paths, **({CODE_MAP: options.codes} if options.codes else {})}
    codes = read_code_map(paths.get(CODE_MAP, MIMIC_IV_CODES))
    shards = Shards([path for name, path in paths.items() if name.startswith("data/")])
    readings = _Readings(scratch)
    facts, seen = _scan(shards, codes, readings)
    _check_fit(paths, shards, codes, seen)
    parts = {key: facts.filter(key=_KEYS[key]) for key in FACTS}
    stays = read_stays(parts, shards, codes.star_is_unit, options.partial)
    stays, left = dated.exclude(stays, "in the dataset")
    if not codes.star_is_unit:
        del left[dated.NO_TRANSFER]
    unmatched: Counter[str] = Counter()
    found = diagnoses.phenotypes([read_diagnoses(parts, stays)], unmatched)
    stays = dated.described(stays.join(found, left_on="admission", right_on="owner", how="left"))
    # Pandas saves an id column that has gaps as 142345.0.
    stays = stays.with_columns(pl.col("stay").str.strip_suffix(".0"))
    if not stays["stay"].is_unique().all() or stays["stay"].has_nulls():
        if codes.stay_column and CODE_MAP in paths:
            notice(f"{codes.path}: stay_column does not name each stay once, so it is not used.")
        stays = stays.with_columns(stay=pl.col("file").str.strip_suffix(terms.FILE_SUFFIX))
    if SPLITS in paths:
        known = _splits(paths[SPLITS], facts["subject_id"], options)
        stays = stays.join(known, on="subject_id", how="left", maintain_order="left")
    stays, skipped = drawn_split(stays, options), Skipped()
    return Draft(
        origin=MIMIC_IV_MEDS if _is_mimic_iv(paths) else MEDS,
        variables=terms.CLEAN_VARIABLES,
        stays=stays,
        events=dated.events(readings.of(stays), stays, skipped),
        tasks=_tasks(stays, seen),
        exclusions=left,
        phenotypes=terms.PHENOTYPES,
        skipped=skipped,
        clean=True,
        unmatched=unmatched,
    )


def _tasks(stays: pl.DataFrame, seen: set[str]) -> tuple[terms.Task, ...]:
    """A dataset whose deaths have another code must not pass for one in which nobody died."""
    lacking: list[terms.Task] = []
    if "death" not in seen:
        lacking += terms.RISK_TASKS
        notice(
            "No mortality or decompensation task: no row has the code of a death. If it is not "
            "MEDS_DEATH, give it as `death` in a code map."
        )
    if not stays["phenotypes"].count():
        lacking.append("phenotyping")
        notice("No phenotyping task: no stay's admission has a code of `icd9` or `icd10`.")
    return tuple(task for task in terms.TASKS if task not in lacking)


def _is_mimic_iv(paths: Files) -> bool:
    said = paths[DATASET].read_bytes().lower() if DATASET in paths else b""
    return CODE_MAP not in paths or b"mimic-iv" in said


class _Readings:
    """Keeps readings on disk until the stays are known, each subject's in one group."""

    def __init__(self, scratch: Path) -> None:
        self._spill, self._rows = ArraySpill(scratch), 0
        self._places: dict[int, tuple[int, int]] = {}  # Each subject's number and group.

    def add(self, subjects: NDArray[np.int64], *columns: NDArray[Any]) -> None:
        """A subject's rows are usually together, so each run of them is looked up once."""
        if not len(subjects):
            return
        starts = np.flatnonzero(np.r_[True, subjects[1:] != subjects[:-1]])
        found = [
            self._places.setdefault(subject, (len(self._places), row // _READINGS_IN_GROUP))
            for subject, row in zip(
                subjects[starts].tolist(), (starts + self._rows).tolist(), strict=True
            )
        ]
        lengths = np.diff(starts, append=len(subjects))
        numbers, groups = (np.repeat(x, lengths) for x in np.array(found, np.int32).T)
        self._spill.add([numbers, *columns], groups)
        self._rows += len(subjects)

    def of(self, stays: pl.DataFrame) -> Iterator[list[NDArray[Any]]]:
        """Those of these stays' patients, as `dated.events` takes them."""
        firsts = dated.first_stays(stays, pl.Series(list(self._places), dtype=pl.Int64))
        for numbers, *columns in self._spill:
            first = firsts.take(numbers)
            kept = np.flatnonzero(first >= 0)
            yield [column.take(kept) for column in (first, *columns)]


def _scan(shards: Shards, codes: CodeMap, readings: _Readings) -> tuple[pl.DataFrame, set[str]]:
    """The facts about subjects, and the keys whose codes occur. The rest goes to `readings`."""
    meaning, facts, seen = cache(codes.meaning), [], set[str]()
    for rows in shards.pick(codes.starts, codes.stay_column):
        coded = rows["code"].to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
        meanings = [meaning(code) or ("", "") for code in coded.dictionary.to_pylist()]
        seen.update(key for key, _ in meanings)
        keys, place = [_KEYS.get(key, -1) for key, _ in meanings], coded.indices.to_numpy()
        key = np.array(keys, np.int8).take(place)

        own = np.flatnonzero(key >= len(READINGS))
        stars = pl.Series([star for _, star in meanings], dtype=pl.String).gather(place[own])
        found = rows.select("subject_id", "time", "file", "row", stay="extra")[own]
        facts.append(found.with_columns(key=key[own], star=stars))

        is_reading = (key >= 0) & (key < len(READINGS))
        kind, value = key * is_reading, rows["value"].to_numpy(writable=True)
        value[~is_reading] = 0
        is_reading &= clean.read_wordings(kind, value, rows["text"], codes.answers)
        # A reading with no time is in no stay.
        time = rows["time"].dt.epoch("us").fill_null(_LONG_AGO).to_numpy()
        columns, own = (
            (rows["subject_id"].to_numpy(), time, kind, value),
            np.flatnonzero(is_reading),
        )
        readings.add(*(column.take(own) for column in columns))
    return pl.concat(facts), seen


def _check_fit(paths: Files, shards: Shards, codes: CodeMap, seen: set[str]) -> None:
    """Stop unless the map finds stays and readings, and say which of the user's keys find none."""
    unseen = [key for key in codes.patterns if key not in seen]
    lacking = [key for key in (*NEEDED, "birth") if key in unseen]
    if not lacking and seen & {*READINGS}:
        if unseen and CODE_MAP in paths:
            notice(f"{codes.path}: no row has a code of {listed(unseen)}.")
        return
    common = shards.commonest_codes()
    counts = (f"{code} ({rows:,})" for code, rows in common.head(_CODES_SHOWN).iter_rows())
    families = common["code"].str.extract(r"^(.+?//)").drop_nulls().unique(maintain_order=True)
    shown = f"Its commonest codes are {listed(counts, 'and')}."
    if len(families):
        shown += f" Codes begin with {listed(families.head(_FAMILIES_SHOWN))}."
    name, path = next(iter(paths.items()))
    folder = path.parents[name.count("/")]
    problem = f"no row of {folder} has a code of {listed(lacking or ['any variable'])}"
    if CODE_MAP in paths:
        raise ClinicalError(f"{codes.path}: {problem}. Correct the map. {shown}")
    blank = Path(f"{folder.resolve().name}-codes.yaml").absolute()
    if not blank.exists():
        write_file(blank, blank_map(_to_list(common, paths.get(DESCRIPTIONS))))
    raise ClinicalError(
        f"A code map is needed, since under that of MIMIC-IV's converter {problem}. {shown} Fill "
        f"in {blank}, which lists more, or change a copy of {MIMIC_IV_CODES}. Give it to "
        "`inspect-clinical icu build` with --codes."
    )


def _to_list(common: pl.DataFrame, descriptions: Path | None) -> pl.DataFrame:
    """The commonest codes of each family, such as `LAB//`, since an admission's are rare."""
    family, place = pl.col("code").str.split("//").list.first(), pl.int_range(pl.len())
    common = (
        common.sort(place.over(family), place).head(_CODES_LISTED).sort(-pl.col("rows"), "code")
    )
    words: dict[str, str] = {}
    # They are only a help, and a dataset's own list of codes is often incomplete.
    with suppress(ClinicalError):
        if descriptions and "description" in (table := read_table(descriptions, ["code"])):
            words = dict(table.frame.select("code", "description").iter_rows())
    described = pl.col("code").replace_strict(words, default=None, return_dtype=pl.String)
    return common.with_columns(description=described)


def _splits(path: Path, subjects: pl.Series, options: Options) -> pl.DataFrame:
    """The dataset's own. A subject whom it lists but no shard holds is the sign of a lost shard."""
    table = read_table(path, ("subject_id", "split"))
    table.require("subject_id", "split", fix="Use the file as the converter wrote it.")
    ids = table.frame["subject_id"].cast(pl.Int64, strict=False)
    refuse(table, ~ids.is_first_distinct(), "this subject is on an earlier row too. Remove one.")
    if not options.partial:
        problem = "no shard holds this subject. Add the missing shard, or else add --partial."
        refuse(table, ~ids.is_in(subjects.unique().implode()), problem)
    found = splits(table) if options.test_share is None else table.frame["split"]
    return pl.DataFrame({"subject_id": ids, "split": found})


SOURCE = CohortSource(
    title="MEDS",
    read=_read,
    find=_find,
    holds="MEDS's data/ and metadata/",
    extras=(
        *(f"data/{split}/0.parquet" for split in ("train", "tuning", "held_out")),
        *(SPLITS, DESCRIPTIONS, DATASET),
    ),
    names={MIMIC_IV_MEDS.name: "", DEMO: ""},
    options=("clean", "partial", "test_share", "seed", "codes"),
    open_stays={DEMO_STAYS: DEMO},
)
