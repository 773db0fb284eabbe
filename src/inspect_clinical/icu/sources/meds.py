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
from inspect_clinical.icu.build import clean, dated, diagnoses, draft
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
_CODES_SHOWN, _CODES_LISTED, _OF_A_FAMILY = 10, 500, 5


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
    stays, left = dated.exclude(_stays(parts, shards, codes, options), "in the dataset")
    unmatched: Counter[str] = Counter()
    found = diagnoses.phenotypes([_diagnoses(parts, stays)], unmatched)
    stays = dated.described(stays.join(found, left_on="admission", right_on="owner", how="left"))
    if not stays["stay"].is_unique().all() or stays["stay"].has_nulls():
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
        tasks=terms.TASKS,
        exclusions=left,
        phenotypes=terms.PHENOTYPES,
        skipped=skipped,
        clean=True,
        unmatched=unmatched,
    )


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
    shown = f"Its commonest codes are {listed(counts, 'and')}."
    name, path = next(iter(paths.items()))
    folder = path.parents[name.count("/")]
    problem = f"no row of {folder} has a code of {listed(lacking or ['any variable'])}"
    if CODE_MAP in paths:
        raise ClinicalError(f"{codes.path}: {problem}. Correct the map. {shown}")
    blank = Path(f"{folder.resolve().name}-codes.yaml").absolute()
    if not blank.exists():
        write_file(blank, blank_map(_to_list(common, paths.get(DESCRIPTIONS))))
    raise ClinicalError(
        f"{folder} needs a code map, since that of MIMIC-IV's converter does not fit it. {shown} "
        f"Fill in {blank}, which lists more, and give it to `inspect-clinical icu build` with "
        "--codes."
    )


def _to_list(common: pl.DataFrame, descriptions: Path | None) -> pl.DataFrame:
    """The commonest codes, and some of every family, since an admission's are rare."""
    family, place = pl.col("code").str.split("//").list.first(), pl.int_range(pl.len())
    chosen = (place < _CODES_LISTED) | (place.over(family) < _OF_A_FAMILY)
    common = common.filter(chosen).head(2 * _CODES_LISTED)
    words: dict[str, str] = {}
    # They are only a help, and a dataset's own list of codes is often incomplete.
    with suppress(ClinicalError):
        if descriptions and "description" in (table := read_table(descriptions, ["code"])):
            words = dict(table.frame.select("code", "description").iter_rows())
    described = pl.col("code").replace_strict(words, default=None, return_dtype=pl.String)
    return common.with_columns(description=described)


def _paired(parts: dict[str, pl.DataFrame], place: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each subject's n-th admission to a place with their n-th discharge; and any row left over."""
    sides = []
    for key in (f"{place}_admission", f"{place}_discharge"):
        rows = parts[key].drop_nulls("time").sort("subject_id", "time", "star")
        sides.append(rows.with_columns(turn=pl.int_range(pl.len()).over("subject_id")))
    keys = ["subject_id", "turn"]
    odd = pl.concat([sides[0].join(sides[1], keys, "anti"), sides[1].join(sides[0], keys, "anti")])
    return sides[0].join(sides[1], keys, suffix="_end", maintain_order="left"), odd


def _stays(
    parts: dict[str, pl.DataFrame], shards: Shards, codes: CodeMap, options: Options
) -> pl.DataFrame:
    """Every stay, with what `dated.exclude` and `dated.described` read."""
    stays, odd_stays = _paired(parts, "icu")
    admissions, odd_admissions = _paired(parts, "hospital")
    odd = pl.concat([odd_stays, odd_admissions.join(stays, "subject_id", "semi")])
    if not options.partial:
        fix = "Add the missing event and its time, or leave such subjects out with --partial."
        for rows, place in ((odd_stays, "the ICU"), (odd, "hospital")):
            problem = f"this subject's admissions to {place} and discharges do not pair up."
            shards.refuse(rows, f"{problem} {fix}")
    elif len(odd):
        notice(f"{odd['subject_id'].n_unique():,} subjects with unpaired admissions are left out.")
    stays = stays.join(odd, "subject_id", "anti")
    stays = stays.with_columns(los=draft.hours_between(stays["time"], stays["time_end"]))
    backwards = stays.filter(pl.col("los") < 0)
    shards.refuse(backwards, "this ICU stay ends before it begins. Correct its times.")
    endless = stays.filter(pl.col("los") > draft.LONGEST_HOURS)
    shards.refuse(endless, "this ICU stay lasts over five years. Correct its times.")

    stays = stays.join(_admission_of(stays, admissions), ["subject_id", "turn"], "left")
    for name, key in (("born", "birth"), ("died", "death")):
        moments = parts[key].group_by("subject_id").agg(pl.col("time").min().alias(name))
        stays = stays.join(moments, "subject_id", "left")
    sexes = [
        parts[key].select("subject_id", sex=pl.lit(key[0].upper())) for key in ("female", "male")
    ]
    stays = stays.join(
        pl.concat(sexes).unique().unique("subject_id", keep="none"), "subject_id", "left"
    )
    time, born = pl.col("time"), pl.col("born")
    before_birthday = time.dt.strftime("%m%d") < born.dt.strftime("%m%d")
    return stays.select(
        *("subject_id", "stay", "admission", "entered", "discharged", "los", "died", "sex"),
        admitted=time,
        is_transfer=(pl.col("star") != pl.col("star_end")) & codes.star_is_unit,
        age=time.dt.year() - born.dt.year() - before_birthday.cast(pl.Int32),
        # By date, since a death is often recorded some hours after the discharge that it caused.
        mortality=(pl.col("died").dt.date() <= pl.col("discharged").dt.date()).fill_null(False),
    )


def _admission_of(stays: pl.DataFrame, admissions: pl.DataFrame) -> pl.DataFrame:
    """The one that each stay overlaps most: a stay may begin before its admission is recorded."""
    admissions = admissions.select("subject_id", entered="time", discharged="time_end")
    pairs = stays.join(admissions.with_row_index("admission"), "subject_id")
    overlap = pl.min_horizontal("time_end", "discharged") - pl.max_horizontal("time", "entered")
    pairs = pairs.filter(overlap >= pl.duration(seconds=0)).sort(-overlap, "admission")
    best = pairs.unique(["subject_id", "turn"], keep="first")
    return best.select(
        "subject_id", "turn", pl.col("admission").cast(pl.Int64), "entered", "discharged"
    )


def _diagnoses(parts: dict[str, pl.DataFrame], stays: pl.DataFrame) -> pl.DataFrame:
    """Those stamped within each stay's admission. MIMIC-IV's converter stamps its discharge."""
    rows = pl.concat(parts[f"icd{x}"].with_columns(version=pl.lit(x)) for x in (9, 10))
    rows = rows.join(stays.select("subject_id", "admission", "entered", "discharged"), "subject_id")
    time = pl.col("time")
    within = time.is_between("entered", "discharged", closed="right") | (
        time == pl.col("discharged")
    )
    return rows.filter(within).select("version", owner="admission", code="star")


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
