"""Findings and impressions for `mimic_repsum`, from any of its sources."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import notice_once
from inspect_clinical.data import hub, own
from inspect_clinical.data.items import Item, Split, TextData, fingerprint_of
from inspect_clinical.data.locate import is_pinned, locate
from inspect_clinical.data.origin import Origin, in_restricted_source
from inspect_clinical.data.sections import (
    Sections,
    clean_sections,
    lm_eval_sections,
    without_heading,
)
from inspect_clinical.data.sources import source
from inspect_clinical.data.tables import Table, read_table

Protocol = Literal["lm-eval", "clean"]
Splits = dict[str, list[Item]]

HUB_SOURCE = "mimic_hospital_course"
_WHOLE = ("extractive_notes_summ", "report", "report_text", "text")
_PARTS = ("findings", "impression")
_COLUMNS = (*_PARTS, *_WHOLE, *own.COLUMNS)


def load_reports(
    data: str | None = None,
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
    if columns and data in (None, HUB_SOURCE, "iu_xray", "sample"):
        raise ClinicalError("columns= applies to your own table. Give its path with data=PATH.")
    if data in (None, HUB_SOURCE):
        splits, origin = _hub_set(protocol)
    elif data == "iu_xray":
        splits, origin = iu_xray_reports(protocol)
    elif data == "sample":
        splits = _splits(read_table(own.sample_path("reports.jsonl"), _COLUMNS), protocol)
        origin = Origin("sample", "", "open", synthetic=True)
    else:
        path = own.user_path(str(data), ["sample", "iu_xray", HUB_SOURCE])
        splits, origin = _own(path, columns, protocol)
    if not splits.get(split):
        raise ClinicalError(
            f"{data or HUB_SOURCE} has no {split} rows. Mark some as {split} in a column named "
            "split. Without that column, every row is a test row."
        )
    items, pool = splits[split], splits.get("train")
    fingerprint = fingerprint_of(items, pool)
    return TextData(replace(origin, fingerprint=fingerprint), items, pool)


def iu_xray_reports(protocol: Protocol = "lm-eval") -> tuple[Splits, Origin]:
    """IU X-ray, split by `uid` since it has no published split."""
    path = locate("iu_xray", "indiana_reports.csv")
    table = read_table(path, ("uid", *_PARTS))
    table.require("uid", *_PARTS)
    sections = _section_reader(protocol, None)
    splits: Splits = {"train": [], "validation": [], "test": []}
    for index, record in enumerate(table.records()):
        uid = record["uid"].strip()
        if not uid.isdecimal():
            raise ClinicalError(f"{table.where(index)}: uid is not a number. Fetch the file again.")
        split = {0: "test", 5: "test", 1: "validation"}.get(int(uid) % 10, "train")
        item = Item(uid, *sections(record), cluster=uid)
        if item.answer or split != "train":
            splits[split].append(item)
    pinned = is_pinned(source("iu_xray").files[0], path)
    return splits, Origin("iu_xray", "", "open", pinned)


def _hub_set(protocol: Protocol) -> tuple[Splits, Origin]:
    entry = source(HUB_SOURCE)
    notice_once(
        f"{entry.hub} holds MIMIC-III text and states no licence. Use it only if you hold "
        "PhysioNet credentials for MIMIC-III, and treat the logs as patient data."
    )
    try:
        folder = hub.find_hub_set(entry) or hub.fetch_hub_set(
            entry, _settings.cache_folder() / "data" / entry.name
        )
    except ClinicalError as error:
        raise ClinicalError(
            f"{error} Other choices: -T data=iu_xray (open, real chest X-ray reports), "
            "-T data=sample (bundled, invented), or -T data=PATH (your own table, or a copy of "
            "the Hub set's folder)."
        ) from None
    splits, _ = _own(folder, {}, protocol)
    return splits, Origin(entry.name, "", "restricted", credentialed=True)


def _own(path: Path, columns: Mapping[str, str], protocol: Protocol) -> tuple[Splits, Origin]:
    if path.is_dir():
        tables = {s: table for s in hub.SPLITS if (table := hub.read_split(path, s, _COLUMNS))}
        if not tables or columns:
            raise ClinicalError(
                f"{path} is a folder. Give a table's own path, or, without columns=, a folder "
                "laid out like the Hub set (data/test-*.parquet, data/train-*.parquet)."
            )
    else:
        tables = {"test": read_table(path, _COLUMNS, columns)}
    splits: Splits = {}
    for default_split, table in tables.items():
        splits |= _splits(table, protocol, columns, default_split)
    mimic = in_restricted_source(path) or any(map(own.is_mimic, tables.values()))
    return splits, Origin("own", "", "restricted", credentialed=mimic)


def _splits(
    table: Table,
    protocol: Protocol,
    columns: Mapping[str, str] | None = None,
    default_split: str = "test",
) -> Splits:
    whole = _whole_column(table, columns or {})
    sections = _section_reader(protocol, whole)
    parsed = whole is not None and protocol == "lm-eval"
    splits: Splits = {}
    for record, labels in zip(table.records(), own.row_labels(table, default_split), strict=True):
        item = Item(labels.id, *sections(record), labels.cluster, labels.groups, parsed)
        splits.setdefault(labels.split, []).append(item)
    return splits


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


def _section_reader(protocol: Protocol, whole: str | None) -> Callable[[dict[str, str]], Sections]:
    if whole is None:
        tidy: Callable[[str], str] = without_heading if protocol == "clean" else str
        return lambda record: _complete(Sections(*(tidy(_prose(record[name])) for name in _PARTS)))
    if protocol == "clean":
        return lambda record: _complete(clean_sections(record[whole]))
    return lambda record: lm_eval_sections(record[whole])


def _prose(cell: str) -> str:
    """A section that was saved as a list of sentences, as one text."""
    with suppress(ValueError, RecursionError):
        parts = json.loads(cell) if cell.startswith(('["', "[]")) else None
        if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
            return " ".join(parts)
    return cell


def _complete(sections: Sections) -> Sections:
    """A row without findings cannot be asked about, so it gets no reference either."""
    return sections if sections.findings.strip() else Sections(sections.findings, "")
