"""The eICU Collaborative Research Database. Its times are minutes from admission to the unit."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from inspect_clinical._messages import notice
from inspect_clinical.data.cells import Cells, blank, refuse
from inspect_clinical.data.formats import squeezed
from inspect_clinical.data.groups import UNKNOWN, group_columns
from inspect_clinical.data.sources import Origin
from inspect_clinical.data.tables import Table
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import diagnoses, draft, dump
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.eicu_events import CHARTS, MONITORS, SIZES, STAY, read_events
from inspect_clinical.icu.build.readings import plain_number
from inspect_clinical.icu.build.splits import drawn_split

EICU = Origin("eicu", "", "restricted", credentialed=True)
DEMO = "eicu_demo"
PATIENTS, DIAGNOSES, APACHE = "patient.csv.gz", "diagnosis.csv.gz", "apachePatientResult.csv.gz"
TABLES = (PATIENTS, DIAGNOSES, *CHARTS, *MONITORS)


def _rows(*counts: int) -> dict[str, int]:
    return {x.lower().partition(".")[0]: n for x, n in zip(TABLES[1:], counts, strict=True)}


_RELEASES = {
    2_520: dump.Release(
        "the demo of eICU",
        _rows(24_978, 1_477_163, 434_660, 176_089, 91_589, 1_634_960, 274_088)
        | {"apachepatientresult": 3_676},
    ),
    # The checks in MIT-LCP/eicu-code, which these come from, may be those of an earlier version.
    200_859: dump.Release(
        "eICU",
        _rows(2_710_672, 151_604_232, 39_132_531, 20_168_176, 15_602_498, 146_671_642, 25_075_074),
        certain=False,
    ),
}
_OFFSETS = ("unitdischargeoffset", "hospitaldischargeoffset")
_STATUSES = ("unitdischargestatus", "hospitaldischargestatus")
_RISK = "predictedhospitalmortality"
_COLUMNS = dump.Columns(
    ids=(STAY, "patienthealthsystemstayid"),
    numbers=(*_OFFSETS, _RISK),
    keywords=("gender", "unitstaytype", "apacheversion", *_STATUSES),
)
_ICD9 = r"^(\d|V|E\d{3})"


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    stays, left, groups = _read_stays(paths[PATIENTS], options)
    release = dump.release_of(_RELEASES, left["in patient"], options)
    unmatched: Counter[str] = Counter()
    found = diagnoses.phenotypes(_diagnoses(paths[DIAGNOSES], stays, release), unmatched)
    stays = stays.join(found, left_on=STAY, right_on="owner", how="left", maintain_order="left")
    scores = _apache(paths.get(APACHE), stays, options, release)
    skipped = Skipped()
    events = read_events(paths, stays, release, skipped, scratch)
    return Draft(
        origin=EICU,
        variables=terms.CLEAN_VARIABLES,
        stays=drawn_split(stays, options),
        events=events,
        tasks=terms.TASKS,
        exclusions=left,
        phenotypes=terms.PHENOTYPES,
        skipped=skipped,
        clean=True,
        scores=scores,
        groups=groups,
        unmatched=unmatched,
    )


def _read_stays(path: Path, options: Options) -> tuple[pl.DataFrame, dict[str, int], pl.DataFrame]:
    """The stays in the order of their ids, how many were left after each step, and their groups."""
    person = ("uniquepid", "gender", "age", *SIZES)
    names = (*_COLUMNS.ids, *person, "hospitalid", "unitstaytype", *_OFFSETS, *_STATUSES)
    table, stays = _COLUMNS.load(path, Cells(options.decimal), names)
    refuse(table, stays["uniquepid"] == "", "UNIQUEPID is blank. Restore the row.")
    age = stays.select(plain_number(pl.col("age").str.replace(r"^>\s*89$", "90"))).to_series()
    refuse(table, age.is_null() & ~blank(stays["age"]), "AGE is not a number. Restore the row.")
    problem = "the stay lasts over five years. Correct UNITDISCHARGEOFFSET."
    refuse(table, stays["unitdischargeoffset"] > draft.LONGEST_HOURS * 60, problem)
    in_unit, in_hospital = map(pl.col, _STATUSES)
    steps = {
        "not a step-down stay": pl.col("unitstaytype") != "stepdown/other",
        "the only stay of its admission": pl.col("patienthealthsystemstayid").is_unique(),
        "aged 18 or over": pl.col("age") >= 18,
        "with a consistent outcome": (in_hospital == "expired")
        | ((in_hospital == "alive") & (in_unit != "expired")),
        "with a length of stay": pl.col("unitdischargeoffset") > 0,
    }
    stays = stays.with_columns(age=age).with_row_index("row").sort(STAY)
    stays, left = draft.exclude(stays, "in patient", steps)
    # No time of death is recorded, so it is that of the discharge which says Expired.
    los, discharge = (pl.lit(pl.Series(stays[name].to_numpy() / 60)) for name in _OFFSETS)
    died = in_hospital == "expired"
    stays = stays.with_columns(
        stay=pl.col(STAY).cast(pl.String),
        patient="uniquepid",
        sex=pl.col("gender").replace_strict({"female": "F", "male": "M"}, default=None),
        los=los,
        mortality=died,
        death=pl.when(in_unit == "expired").then(los).when(died).then(discharge),
    )
    return draft.with_episodes(stays), left, _groups(table, stays, options)


def _groups(table: Table, stays: pl.DataFrame, options: Options) -> pl.DataFrame:
    known = ("age", "sex", "gender", "hospital", "hospitalid")
    others = group_columns(table, [name for name in options.groups if squeezed(name) not in known])
    hospital = stays.select(hospital=pl.col("hospitalid").replace("", UNKNOWN))
    return hospital.hstack(others[stays["row"]]) if others.width else hospital


def _apache(
    path: Path | None, stays: pl.DataFrame, options: Options, release: dump.Release
) -> pl.DataFrame:
    """The first day's risk of death in hospital that these hospitals worked out, by its version."""
    if path is None:
        notice(f"There is no {APACHE}, so the cohort will have no APACHE score to compare with.")
        return pl.DataFrame()
    _, rows = _COLUMNS.load(path, Cells(options.decimal), ("apacheversion", STAY, _RISK))
    release.check(path, len(rows))
    rows = rows.filter(pl.col(_RISK) >= 0)  # One that could not be worked out is -1.
    scores = {}
    for version in ("IVa", "IV"):
        own = rows.filter(apacheversion=version.lower()).drop("apacheversion").group_by(STAY).max()
        found = stays.select(STAY).join(own, STAY, "left", maintain_order="left")
        scores[f"APACHE {version}"] = found[_RISK]
    return pl.DataFrame(scores)


def _diagnoses(path: Path, stays: pl.DataFrame, release: dump.Release) -> Iterator[pl.DataFrame]:
    """Despite its name, `icd9code` is a list of codes of both versions."""
    for table in dump.scan(path, (STAY, "icd9code"), release=release):
        owner = dump.whole_numbers(table, STAY)
        rows = table.frame.select(owner=owner, code=pl.col("icd9code").str.split(","))
        rows = rows.filter(owner.is_in(stays[STAY].implode())).explode("code")
        is_icd9 = pl.col("code").str.strip_chars().str.to_uppercase().str.contains(_ICD9)
        yield rows.with_columns(version=pl.when(is_icd9).then(9).otherwise(10))


SOURCE = CohortSource(
    title="eICU",
    read=_read,
    find=lambda folder, options: dump.tables_in([folder], (*TABLES, APACHE)),
    holds="eICU's tables (patient.csv and the others)",
    files=TABLES,
    extras=(APACHE,),
    if_incomplete="Add each missing table, plain or gzipped.",
    names={EICU.name: "", DEMO: ""},
    options=("clean", "partial", "decimal", "test_share", "seed", "groups"),
    open_stays={"25c5ed68098402da7926a0791c6fa37b800c7d6ad47ccc6d69aeb081436e4f2e": DEMO},
)
