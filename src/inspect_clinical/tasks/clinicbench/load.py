"""One dataset's items and pool, from its release, its sample or the user's table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspect_clinical._errors import ClinicalError, NoValidationSplitError
from inspect_clinical._files import digest
from inspect_clinical.data import own
from inspect_clinical.data.items import Item, Split, Splits, TextData, fingerprint_of
from inspect_clinical.data.locate import find_in, is_pinned, locate
from inspect_clinical.data.origin import Origin, in_restricted_source
from inspect_clinical.data.sources import source
from inspect_clinical.data.tables import Table
from inspect_clinical.scorers.entities import Entities
from inspect_clinical.scorers.summary import Summary, has_words
from inspect_clinical.tasks.clinicbench.dataset import Dataset
from inspect_clinical.tasks.clinicbench.release import (
    PUBMEDQA_TEST,
    is_tagged,
    release_items,
    tagged_items,
    with_four_options,
)
from inspect_clinical.tasks.clinicbench.table import open_table, table_items
from inspect_clinical.tasks.repsum.reports import iu_xray_reports

# Where a release has no validation split, one in this many of its pool's clusters is held out.
_VALIDATION_ONE_IN = 5
_SMALLEST_POOL_TO_SPLIT = 50


def load_dataset(
    dataset: Dataset,
    data: object = None,
    columns: Mapping[str, str] | None = None,
    split: Split = "test",
    evidence: bool | None = None,
    options: int | None = None,
) -> TextData:
    """Load the rows that can be scored, in source order. The arguments are the task's."""
    data = own.resolve_data(data, dataset.sources, columns)
    splits, origin = _splits(dataset, data, columns or {}, split, options)
    rows, where = splits.get(split), own.data_name(data)
    if not rows:
        raise ClinicalError(
            f"{where} has no {split} rows. In your own table, mark some as {split} in a "
            "column named split; without that column, every row is a test row."
        )
    items, pool = rows, splits.get("train", [])
    if options == 4:
        items, pool = ([with_four_options(item) for item in part] for part in (items, pool))
    if isinstance(dataset.answer, Summary):
        items, pool = ([x for x in part if has_words(x.target)] for part in (items, pool))
    else:
        # Not for summaries: radiologists reuse whole reports, so there an equal text is ordinary.
        asked = {item.wording() for item in items}
        pool = [item for item in pool if item.wording() not in asked]
    if not items:
        raise ClinicalError(
            f"{where}: none of the {len(rows):,} rows has both {dataset.text[0]} and "
            f"{dataset.gold[0]} that ROUGE can read (Latin letters or digits). Check the columns."
        )
    origin = replace(origin, fingerprint=fingerprint_of(items, pool))
    if evidence and not any(item.fields[dataset.evidence[0]] for item in items):
        raise ClinicalError(
            f"{where} has no {dataset.evidence[0]} to show. Add that column, map it with "
            f"columns={dataset.evidence[0]}=YOUR_COLUMN, or pass evidence=false."
        )
    if evidence is False:
        hidden = {dataset.evidence[0]: ""}
        items, pool = (
            [replace(x, fields={**x.fields, **hidden}) for x in part] for part in (items, pool)
        )
    return TextData(origin, items, pool or None, len(rows) - len(items))


def _splits(
    dataset: Dataset, data: Any, columns: Mapping[str, str], split: str, options: int | None
) -> tuple[Splits, Origin]:
    if isinstance(data, Path) and _stands_for_release(dataset, data):
        data = data.parent
    folder = data if isinstance(data, Path) and data.is_dir() else None
    if not folder and not isinstance(data, str):
        if options:
            raise ClinicalError("options= chooses a variant of MedQA's own files. Drop it.")
        return _own(dataset, data, columns)
    if columns:
        raise ClinicalError("columns= applies to your own table. Give its path with data=PATH.")
    if data == "sample":
        path = own.sample_path(f"{dataset.sample or dataset.name}.jsonl")
        splits = table_items(dataset, open_table(dataset, path, {}))
        return splits, Origin("sample", "", "open", synthetic=True)
    if "iu_xray" in (data, dataset.name):
        if folder:
            raise ClinicalError(f"{folder} is a folder. Give the table's own path.")
        return iu_xray_reports("clean")
    splits, origin = _release(dataset, folder, split, options)
    if split == "validation" and split not in splits:
        splits = _held_out(dataset, splits.get("train", []))
    return splits, origin


def _stands_for_release(dataset: Dataset, path: Path) -> bool:
    """Whether a file is one part of a release that needs the others beside it."""
    if dataset.name == "pubmedqa":
        return path.name == dataset.file and find_in(path.parent, PUBMEDQA_TEST) is not None
    return dataset.name == "mimic_cxr" and path.name.startswith(dataset.file)


def _release(
    dataset: Dataset, folder: Path | None, split: str, options: int | None
) -> tuple[Splits, Origin]:
    entry = source(dataset.name)
    pinned: dict[Path, bool] = {}

    def path_of(name: str) -> Path:
        path = find_in(folder, name) if folder else locate(entry.name, name)
        if path is None:
            raise ClinicalError(
                f"{folder} has no {name}. Give a folder laid out like the release, or a table's "
                f"own path. {entry.obtain or ''}".strip()
            )
        if entry.file(name).sha256:
            pinned[path] = is_pinned(entry.file(name), path)
        return path

    splits = release_items(dataset, path_of, split, options)
    mimic = entry.access == "restricted"
    if folder and not mimic and not all(pinned.values()):
        changed = [path for path in pinned if not pinned[path] and path.name != PUBMEDQA_TEST]
        tables = [open_table(dataset, path, {}) for path in changed if not is_tagged(path)]
        return splits, _own_origin(dataset, tables, in_restricted_source(folder))
    is_pinned_copy = all(pinned.values()) if pinned else None
    return splits, Origin(entry.name, "", entry.access, is_pinned_copy, credentialed=mimic)


def _own(dataset: Dataset, data: Any, columns: Mapping[str, str]) -> tuple[Splits, Origin]:
    path = data if isinstance(data, Path) else None
    mimic = path is not None and in_restricted_source(path)
    if path and isinstance(dataset.answer, Entities) and not columns and is_tagged(path):
        return {"test": tagged_items(path)}, _own_origin(dataset, [], mimic)
    table = open_table(dataset, data, columns)
    if source(dataset.name).access == "restricted":
        # The release's name for the file, or its names for both columns, mark a copy of it.
        theirs, stem = (*dataset.text[1:], *dataset.gold[1:]), Path(dataset.file).stem.lower()
        mimic |= path is not None and path.name.lower().startswith(f"{stem}.")
        mimic |= bool(theirs) and all(name in table for name in theirs)
    return table_items(dataset, table), _own_origin(dataset, [table], mimic)


def _own_origin(dataset: Dataset, tables: list[Table], mimic: bool) -> Origin:
    """A table that names people is about patients, whatever the task."""
    mimic |= any(map(own.is_mimic, tables))
    # The release's clusters may be drugs, which have a `name` too.
    people = any("patient" in x or own.identifies_people(x, dataset.cluster) for x in tables)
    restricted = mimic or people or dataset.patient_records
    return Origin("own", "", "restricted" if restricted else "open", credentialed=mimic)


def _held_out(dataset: Dataset, pool: list[Item]) -> Splits:
    if len(pool) < _SMALLEST_POOL_TO_SPLIT:
        raise NoValidationSplitError(
            f"split=validation: {dataset.name} has too few rows beyond those that it is scored "
            "on. Drop the argument, or tune on your own table with data=PATH."
        )
    splits: Splits = {"train": [], "validation": []}
    for item in pool:
        held = int(digest(item.cluster), 16) % _VALIDATION_ONE_IN == 0
        splits["validation" if held else "train"].append(item)
    return splits
