"""One dataset's items and pool, from its release, its sample or the user's table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical.data import own
from inspect_clinical.data.clinicbench.datasets import DATASETS, Dataset
from inspect_clinical.data.clinicbench.release import (
    PUBMEDQA_TEST,
    release_items,
    with_four_options,
)
from inspect_clinical.data.clinicbench.table import Splits, open_table, table_items
from inspect_clinical.data.clinicbench.tagged import is_tagged, tagged_items
from inspect_clinical.data.items import Item, Split, TextData, fingerprint_of
from inspect_clinical.data.locate import find_in, is_pinned, locate
from inspect_clinical.data.origin import Origin, in_restricted_source
from inspect_clinical.data.reports import iu_xray_reports
from inspect_clinical.data.sources import source

# Where a release has no validation split, one in this many of its pool's clusters is held out.
_VALIDATION_ONE_IN = 5
_SMALLEST_POOL_TO_SPLIT = 50

# Datasets of one shape share a bundled sample.
_SAMPLES = {"mimic_cxr": "reports", "iu_xray": "reports"}


@dataclass(frozen=True)
class Loaded(TextData):
    """The rows that can be scored, and how many of the split's cannot."""

    excluded: int = 0


def load_clinicbench(
    name: str,
    data: str | None = None,
    columns: Mapping[str, str] | None = None,
    split: Split = "test",
    evidence: bool | None = None,
    options: int | None = None,
) -> Loaded:
    """Load a dataset in source order. The arguments are its task's."""
    dataset = DATASETS[name]
    splits, origin = _splits(dataset, data, columns or {}, split, options)
    rows = splits.get(split)
    if not rows:
        raise ClinicalError(
            f"{data or name} has no {split} rows. In your own table, mark some as {split} in a "
            "column named split; without that column, every row is a test row."
        )
    items, pool = (
        [x for x in part if _can_score(dataset, x)] for part in (rows, splits.get("train", []))
    )
    if not items:
        raise ClinicalError(
            f"{data or name}: none of the {len(rows):,} rows has both {dataset.text[0]} and "
            f"{dataset.answer[0]} that ROUGE can read (Latin letters or digits). Check the columns."
        )
    if options == 4:
        items, pool = ([with_four_options(item) for item in part] for part in (items, pool))
    # Radiologists reuse whole reports, so there an equal text is an ordinary training row.
    if dataset.kind != "summary":
        asked = {item.wording() for item in items}
        pool = [item for item in pool if item.wording() not in asked]
    origin = replace(origin, fingerprint=fingerprint_of(items, pool))
    if evidence and not any(item.evidence for item in items):
        raise ClinicalError(
            f"{data or name} has no {dataset.evidence[0]} to show. Add that column, map it with "
            f"columns={dataset.evidence[0]}=YOUR_COLUMN, or pass evidence=false."
        )
    if evidence is False:
        items, pool = ([replace(item, evidence="") for item in part] for part in (items, pool))
    return Loaded(origin, items, pool or None, len(rows) - len(items))


def _can_score(dataset: Dataset, item: Item) -> bool:
    return dataset.kind != "summary" or bool(re.search("[A-Za-z0-9]", item.answer))


def _splits(
    dataset: Dataset, data: str | None, columns: Mapping[str, str], split: str, options: int | None
) -> tuple[Splits, Origin]:
    named = ["sample", dataset.name, *(["iu_xray"] if dataset.name == "mimic_cxr" else [])]
    path = None if data is None or data in named else own.user_path(data, named)
    if path and dataset.name == "pubmedqa" and path.name == dataset.file:
        path = path.parent if find_in(path.parent, PUBMEDQA_TEST) else path
    if path and dataset.name == "mimic_cxr" and path.name.startswith(dataset.file):
        path = path.parent
    if path and path.is_file():
        if options:
            raise ClinicalError("options= chooses a variant of MedQA's own files. Drop it.")
        return _own(dataset, path, columns)
    if columns:
        raise ClinicalError("columns= applies to your own table. Give its path with data=PATH.")
    if data == "sample":
        file = f"{_SAMPLES.get(dataset.name, dataset.name)}.jsonl"
        splits = table_items(dataset, open_table(dataset, own.sample_path(file), {}))
        return splits, Origin("sample", "", "open", synthetic=True)
    if "iu_xray" in (data, dataset.name):
        if path:
            raise ClinicalError(f"{path} is a folder. Give the table's own path.")
        return iu_xray_reports("clean")
    splits, origin = _release(dataset, path, split, options)
    if split == "validation" and split not in splits:
        splits = _held_out(dataset, splits.get("train", []))
    return splits, origin


def _release(
    dataset: Dataset, folder: Path | None, split: str, options: int | None
) -> tuple[Splits, Origin]:
    entry = source(dataset.name)
    pinned = []

    def path_of(name: str) -> Path:
        path = find_in(folder, name) if folder else locate(entry.name, name)
        if path is None:
            raise ClinicalError(
                f"{folder} has no {name}. Give a folder laid out like the release, or a table's "
                f"own path. {entry.obtain or ''}".strip()
            )
        if entry.file(name).sha256:
            pinned.append(is_pinned(entry.file(name), path))
        return path

    splits = release_items(dataset, path_of, split, options)
    mimic = entry.access == "restricted"
    if folder and not mimic and not all(pinned):
        return splits, _own_origin(dataset, in_restricted_source(folder))
    return splits, Origin(
        entry.name, "", entry.access, all(pinned) if pinned else None, credentialed=mimic
    )


def _own(dataset: Dataset, path: Path, columns: Mapping[str, str]) -> tuple[Splits, Origin]:
    mimic = in_restricted_source(path)
    if dataset.kind == "entities" and not columns and is_tagged(path):
        return {"test": tagged_items(path)}, _own_origin(dataset, mimic)
    table = open_table(dataset, path, columns)
    if source(dataset.name).access == "restricted":
        # The release's name for the file, or its names for both columns, mark a copy of it.
        theirs = (*dataset.text[1:], *dataset.answer[1:])
        mimic |= path.name.lower().startswith(Path(dataset.file).stem.lower() + ".")
        mimic |= bool(theirs) and all(name in table for name in theirs)
    splits = table_items(dataset, table)
    # A table that names patients is about patients, whatever the task.
    if any(item.cluster.startswith("patient ") for part in splits.values() for item in part):
        dataset = replace(dataset, patient_records=True)
    return splits, _own_origin(dataset, mimic or own.is_mimic(table))


def _own_origin(dataset: Dataset, mimic: bool) -> Origin:
    restricted = mimic or dataset.patient_records
    return Origin("own", "", "restricted" if restricted else "open", credentialed=mimic)


def _held_out(dataset: Dataset, pool: list[Item]) -> Splits:
    if len(pool) < _SMALLEST_POOL_TO_SPLIT:
        raise ClinicalError(
            f"split=validation: {dataset.name} has too few rows beyond those that it is scored "
            "on. Drop the argument, or tune on your own table with data=PATH."
        )
    splits: Splits = {"train": [], "validation": []}
    for item in pool:
        held = int(digest(item.cluster), 16) % _VALIDATION_ONE_IN == 0
        splits["validation" if held else "train"].append(item)
    return splits
