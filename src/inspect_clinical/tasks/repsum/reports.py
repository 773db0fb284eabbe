"""Findings and impressions for `mimic_repsum`, from any of its sources."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from inspect_clinical import _settings
from inspect_clinical._messages import ClinicalError, MissingDataError, notice_once
from inspect_clinical.data import hub, own
from inspect_clinical.data.items import Item, Split, Splits, TextData, fingerprint_of
from inspect_clinical.data.sections import clean_sections, lm_eval_sections, without_heading
from inspect_clinical.data.sources import Origin, in_restricted_source, is_pinned, locate, source
from inspect_clinical.data.tables import Table, read_table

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
) -> TextData:
    """Every row of a split, in source order, whether or not it can be scored."""
    columns = columns or {}
    if unknown := [name for name in columns if name not in _COLUMNS]:
        raise ClinicalError(
            f"columns={unknown[0]}=...: our name comes first, and must be findings, impression, "
            "report, id, patient, split or language. Example: columns=findings=Body."
        )
    data, parsed = own.resolve_data(data, (HUB_SOURCE, "iu_xray"), columns), False
    if isinstance(data, str) and data == "iu_xray":
        splits, origin = iu_xray_reports(protocol)
    else:
        tables, origin = _tables(data, columns)
        splits = {}
        for default, table in tables.items():
            whole = _whole_column(table, columns)
            found: Splits = {}
            for record, row in zip(table.records(), own.row_labels(table, default), strict=True):
                findings, impression = _sections(record, protocol, whole)
                item = Item(row.id, {"findings": findings}, impression, row.cluster, row.groups)
                found.setdefault(row.split, []).append(item)
            splits |= found
            parsed |= split in found and whole is not None and protocol == "lm-eval"
    if not splits.get(split):
        raise ClinicalError(
            f"{own.data_name(data)} has no {split} rows. Mark some as {split} in a column named "
            "split. Without that column, every row is a test row."
        )
    items, pool = splits[split], splits.get("train")
    origin = replace(origin, fingerprint=fingerprint_of(items, pool))
    return TextData(origin, items, pool, parsed=parsed)


def iu_xray_reports(protocol: Protocol = "lm-eval") -> tuple[Splits, Origin]:
    """IU X-ray, split by `uid` since it has no published split."""
    path = locate("iu_xray", "indiana_reports.csv")
    table = read_table(path, ("uid", *_PARTS))
    table.require("uid", *_PARTS)
    splits: Splits = {"train": [], "validation": [], "test": []}
    for index, record in enumerate(table.records()):
        uid = record["uid"].strip()
        if not uid.isdecimal():
            raise ClinicalError(f"{table.where(index)}: uid is not a number. Fetch the file again.")
        split = {0: "test", 5: "test", 1: "validation"}.get(int(uid) % 10, "train")
        findings, impression = _sections(record, protocol, None)
        item = Item(uid, {"findings": findings}, impression, uid)
        if impression or split != "train":
            splits[split].append(item)
    pinned = is_pinned(source("iu_xray").files[0], path)
    return splits, Origin("iu_xray", "", "open", pinned)


def _tables(data: Any, columns: Mapping[str, str]) -> tuple[dict[str, Table], Origin]:
    """The tables, each by the split of those of its rows that name none."""
    if isinstance(data, str) and data == "sample":
        table = read_table(own.sample_path("reports.jsonl"), _COLUMNS)
        return {"test": table}, Origin("sample", "", "open", synthetic=True)
    if isinstance(data, str):
        return _tables(_hub_folder(), {})[0], Origin(data, "", "restricted", credentialed=True)
    if isinstance(data, Path) and data.is_dir():
        tables = {s: part for s in hub.SPLITS if (part := hub.read_split(data, s, _COLUMNS))}
        if not tables or columns:
            raise ClinicalError(
                f"{data} is a folder. Give a table's own path, or, without columns=, a folder "
                "laid out like the Hub set (data/test-*.parquet, data/train-*.parquet)."
            )
    else:
        tables = {"test": read_table(data, _COLUMNS, columns)}
    mimic = isinstance(data, Path) and in_restricted_source(data)
    mimic |= any(map(own.is_mimic, tables.values()))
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


def _sections(record: Mapping[str, str], protocol: Protocol, whole: str | None) -> tuple[str, str]:
    if whole and protocol == "lm-eval":
        return lm_eval_sections(record[whole])
    tidy: Callable[[str], str] = without_heading if protocol == "clean" else str
    parts = clean_sections(record[whole]) if whole else (tidy(_prose(record[x])) for x in _PARTS)
    findings, impression = parts
    # A row without findings cannot be asked about, so it gets no reference either.
    return findings, impression if findings.strip() else ""


def _prose(cell: str) -> str:
    """A section that was saved as a list of sentences, as one text."""
    with suppress(ValueError, RecursionError):
        parts = json.loads(cell) if cell.startswith(('["', "[]")) else None
        if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
            return " ".join(parts)
    return cell
