"""Findings and impressions for `mimic_repsum`, from any of its sources."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from inspect_clinical import _settings
from inspect_clinical._messages import ClinicalError, MissingDataError, listed, notice_once
from inspect_clinical.data import hub, own
from inspect_clinical.data.items import ReportItem, Split, Splits, TextData
from inspect_clinical.data.sections import (
    OTHER_SECTIONS,
    Sections,
    as_prose,
    lm_eval_sections,
    other_columns,
    read_row,
    without_heading,
)
from inspect_clinical.data.sources import Origin, in_restricted_source, is_pinned, locate, source
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.tasks.repsum.cautions import lm_eval_cautions

Protocol = Literal["lm-eval", "clean"]

HUB_SOURCE = "mimic_hospital_course"
_WHOLE = ("extractive_notes_summ", "report", "report_text", "text")
_PARTS = ("findings", "impression")
_COLUMNS = (*_PARTS, *_WHOLE, *own.COLUMNS)


def load_reports(
    data: object = None,
    columns: Mapping[str, str] | None = None,
    split: Split = "test",
    protocol: Protocol = "lm-eval",
    others: Sequence[str] = (),
) -> TextData:
    """Every row of a split, in source order, whether or not it can be scored.

    `others` names the sections that a template shows beside the findings.
    """
    columns = columns or {}
    if unknown := [name for name in columns if name not in (*_COLUMNS, *OTHER_SECTIONS)]:
        raise ClinicalError(
            f"columns={unknown[0]}=...: our name comes first, and must be findings, impression, "
            f"report, id, patient, split, language, {listed(OTHER_SECTIONS)}. "
            "Example: columns=findings=Body."
        )
    data, parsed = own.resolve_data(data, (HUB_SOURCE, "iu_xray"), columns), False
    cautions: list[str] = []
    own_table = None
    if isinstance(data, str) and data == "iu_xray":
        splits, origin = iu_xray_reports(protocol, others)
    else:
        tables, origin = _tables(data, columns, (*_COLUMNS, *others))
        splits = {}
        for default, table in tables.items():
            whole = _whole_column(table, columns)
            found: Splits = {}
            pairs = []
            for record, row in zip(table.records(), own.row_labels(table, default), strict=True):
                if protocol == "clean":
                    findings, target, shown = read_row(record, whole, others)
                else:
                    findings, target = theirs = _lm_eval_row(record, whole)
                    shown = read_row(record, whole, others).others if others else {}
                    if origin.name == "own" and row.split == split:
                        pairs.append((theirs, read_row(record, whole)))
                fields = {"findings": findings}
                item = ReportItem(row.id, fields, target, row.cluster, row.groups, shown)
                found.setdefault(row.split, []).append(item)
            cautions += lm_eval_cautions(pairs, whole is not None)
            splits |= found
            if split in found and not isinstance(data, str):
                own_table = table
            parsed |= split in found and whole is not None and protocol == "lm-eval"
    if not splits.get(split):
        raise ClinicalError(
            f"{own.data_name(data)} has no {split} rows. Mark some as {split} in a column named "
            "split. Without that column, every row is a test row."
        )
    items, pool = splits[split], splits.get("train")
    origin = own.origin_of(origin, items, pool)
    if pool and protocol == "clean":
        pool = [item for item in pool if item.target] or None
    return TextData(origin, items, pool, parsed=parsed, cautions=cautions, table=own_table)


def iu_xray_reports(
    protocol: Protocol = "lm-eval", others: Sequence[str] = ()
) -> tuple[Splits, Origin]:
    """IU X-ray, split by `uid` since it has no published split. Its texts are as published."""
    path = locate("iu_xray", "indiana_reports.csv")
    table = read_table(path, ("uid", *_PARTS))
    table.require("uid", *_PARTS)
    splits: Splits = {"train": [], "validation": [], "test": []}
    for index, record in enumerate(table.records()):
        uid = record["uid"].strip()
        if not uid.isdecimal():
            raise ClinicalError(f"{table.where(index)}: uid is not a number. Fetch the file again.")
        split = {0: "test", 5: "test", 1: "validation"}.get(int(uid) % 10, "train")
        findings, impression = _as_given(record, without_heading if protocol == "clean" else str)
        shown = other_columns({"examination": record.get("image", ""), **record}, others)
        item = ReportItem(uid, {"findings": findings}, impression, uid, others=shown)
        if impression or split != "train":
            splits[split].append(item)
    pinned = is_pinned(source("iu_xray").files[0], path)
    return splits, Origin("iu_xray", "", "open", pinned)


def _tables(
    data: Any, columns: Mapping[str, str], names: Sequence[str]
) -> tuple[dict[str, Table], Origin]:
    """The tables, each by the split of those of its rows that name none."""
    if isinstance(data, str) and data == "sample":
        table = read_table(own.sample_path("reports.jsonl"), names)
        return {"test": table}, Origin("sample", "", "open", synthetic=True)
    if isinstance(data, str):
        return _tables(_hub_folder(), {}, names)[0], Origin(
            data, "", "restricted", credentialed=True
        )
    if isinstance(data, Path) and data.is_dir():
        tables = {s: part for s in hub.SPLITS if (part := hub.read_split(data, s, names))}
        if not tables or columns:
            raise ClinicalError(
                f"{data} is a folder. Give a table's own path, or, without columns=, a folder "
                "laid out like the Hub set (data/test-*.parquet, data/train-*.parquet)."
            )
    else:
        tables = {"test": read_table(data, names, columns)}
    mimic = isinstance(data, Path) and in_restricted_source(data)
    mimic |= any(map(own.is_credentialed, tables.values()))
    return tables, Origin("own", "", "restricted", credentialed=mimic)


def _hub_folder() -> Path:
    entry = source(HUB_SOURCE)
    notice_once(
        f"{entry.hub} holds MIMIC-III text and states no licence. Use it only if you hold "
        "PhysioNet credentials for MIMIC-III, and treat the logs as patient data."
    )
    try:
        cache = _settings.cache_folder() / "data" / entry.name
        return hub.find_hub_set(entry) or hub.fetch_hub_set(entry, cache)
    except MissingDataError as error:
        raise MissingDataError(
            f"{error} Other choices: -T data=iu_xray (open, real chest X-ray reports), "
            "-T data=sample (bundled, invented), or -T data=PATH (your own table, or a copy of "
            "the Hub set's folder)."
        ) from None


def _whole_column(table: Table, columns: Mapping[str, str]) -> str | None:
    """The column of whole reports, or None if the two sections are apart."""
    if any(name in columns for name in _PARTS):
        table.require(*_PARTS)
        return None
    whole = next((name for name in (*columns, *_WHOLE) if name in _WHOLE and name in table), None)
    if all(name in table for name in _PARTS) and whole not in (*columns, _WHOLE[0]):
        return None
    if whole is None:
        raise ClinicalError(
            f"{table.path} needs the columns findings and impression, or one of whole reports "
            f"(report or extractive_notes_summ). {table.describe_columns()} Map yours, as in "
            "-T columns=findings=Body,impression=Conclusion or -T columns=report=Text."
        )
    return whole


def _lm_eval_row(record: Mapping[str, str], whole: str | None) -> Sections:
    if whole:
        return lm_eval_sections(record[whole])
    return _as_given(record, str)


def _as_given(record: Mapping[str, str], tidy: Callable[[str], str]) -> Sections:
    findings, impression = (tidy(as_prose(record[name])) for name in _PARTS)
    # A row without findings cannot be asked about, so it gets no reference either.
    return Sections(findings, impression if findings.strip() else "")
