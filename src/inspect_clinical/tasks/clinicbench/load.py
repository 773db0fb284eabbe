"""One dataset's items and pool, from its published files, its sample or the user's table."""

import json
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, NoValidationSplitError, progress
from inspect_clinical.data import own, sources
from inspect_clinical.data.decoding import open_text
from inspect_clinical.data.items import (
    OPTIONS,
    Item,
    ReportItem,
    Split,
    Splits,
    TextData,
)
from inspect_clinical.data.sections import read_row
from inspect_clinical.data.sources import Origin, find_in
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.replies.text import write_list
from inspect_clinical.scorers.entities import Entities
from inspect_clinical.scorers.summary import Summary, has_words
from inspect_clinical.tasks.clinicbench.dataset import Dataset
from inspect_clinical.tasks.clinicbench.table import open_table, table_items
from inspect_clinical.tasks.repsum.reports import iu_xray_reports

# Where a release has no validation split, one in this many of its pool's clusters is held out.
_VALIDATION_ONE_IN = 5
_SMALLEST_POOL_TO_SPLIT = 50
PUBMEDQA_TEST = "test_ground_truth.json"
# MIMIC-CXR has over 200,000 training reports, each a file. Shots and baselines need far fewer.
POOL_REPORTS = 5000

_SPLITS = {"train": "train", "validate": "validation", "test": "test"}
_COLUMNS = ("study_id", "subject_id", "split")
# Not read as a table: a lone quote can be a token, and blank lines carry meaning.
_LINE = re.compile(r"(\S+)[ \t]+(O|[BI](?:-Disease)?)", re.IGNORECASE)
_ANY_TAG = re.compile(r"\S+[ \t]+(?:O|[BI](?:-\S+)?)")


def load_dataset(
    dataset: Dataset,
    data: object = None,
    columns: Mapping[str, str] | None = None,
    split: Split = "test",
    evidence: bool | None = None,
    options: int | None = None,
    others: Sequence[str] = (),
) -> TextData:
    """Load the rows that can be scored, in source order. The arguments are the task's.

    `others` names the sections of a report that a template shows beside its findings.
    """
    data = own.resolve_data(data, dataset.sources, columns)
    splits, origin, table = _splits(dataset, data, columns or {}, split, options, others)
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
            f"{dataset.gold[0]}, other than blanks and marks such as nan. Check the columns."
        )
    origin = own.origin_of(origin, items, pool)
    if evidence and not any(item.fields[dataset.evidence[0]] for item in items):
        raise ClinicalError(
            f"{where} has no {dataset.evidence[0]} to show. Add that column, map it with "
            f"columns={dataset.evidence[0]}=YOUR_COLUMN, or pass evidence=false."
        )
    if evidence is False:
        blank = {dataset.evidence[0]: ""}
        items, pool = ([replace(x, fields={**x.fields, **blank}) for x in y] for y in (items, pool))
    return TextData(origin, items, pool or None, len(rows) - len(items), table=table)


def _splits(
    dataset: Dataset,
    data: Any,
    columns: Mapping[str, str],
    split: str,
    options: int | None,
    others: Sequence[str],
) -> tuple[Splits, Origin, Table | None]:
    """The splits, their origin, and the user's own table if they are from one."""
    if isinstance(data, Path):  # One part of these two releases needs the others beside it.
        pubmedqa = dataset.name == "pubmedqa" and data.name == dataset.file
        cxr = dataset.name == "mimic_cxr" and data.name.startswith(dataset.file)
        data = data.parent if cxr or (pubmedqa and find_in(data.parent, PUBMEDQA_TEST)) else data
    folder = data if isinstance(data, Path) and data.is_dir() else None
    if not folder and not isinstance(data, str):
        if options:
            raise ClinicalError("options= chooses a variant of MedQA's own files. Drop it.")
        return _own(dataset, data, columns, others)
    if columns:
        raise ClinicalError("columns= applies to your own table. Give its path with data=PATH.")
    if data == "sample":
        path = own.sample_path(f"{dataset.sample or dataset.name}.jsonl")
        splits = table_items(dataset, open_table(dataset, path, {}))
        return splits, Origin("sample", "", "open", synthetic=True), None
    if "iu_xray" in (data, dataset.name):
        if folder:
            raise ClinicalError(f"{folder} is a folder. Give the table's own path.")
        return *iu_xray_reports("clean", others), None
    splits, origin = _release(dataset, folder, split, options, others)
    if split == "validation" and split not in splits:
        splits = _held_out(dataset, splits.get("train", []))
    return splits, origin, None


def _release(
    dataset: Dataset, folder: Path | None, split: str, options: int | None, others: Sequence[str]
) -> tuple[Splits, Origin]:
    entry = sources.source(dataset.name)
    pinned: dict[Path, bool] = {}

    def path_of(name: str) -> Path:
        path = sources.find_in(folder, name) if folder else sources.locate(entry.name, name)
        if path is None:
            raise ClinicalError(
                f"{folder} has no {name}. Give a folder laid out like the release, or a table's "
                f"own path. {entry.obtain or ''}".strip()
            )
        if entry.file(name).sha256:
            pinned[path] = sources.is_pinned(entry.file(name), path)
        return path

    splits = release_items(dataset, path_of, split, options, others)
    mimic = entry.access == "restricted"
    if folder and not mimic and not all(pinned.values()):
        changed = [path for path in pinned if not pinned[path] and path.name != PUBMEDQA_TEST]
        tables = [open_table(dataset, path, {}) for path in changed if not is_tagged(path)]
        return splits, _own_origin(dataset, tables, sources.in_restricted_source(folder))
    is_pinned_copy = all(pinned.values()) if pinned else None
    return splits, Origin(entry.name, "", entry.access, is_pinned_copy, credentialed=mimic)


def _own(
    dataset: Dataset, data: Any, columns: Mapping[str, str], others: Sequence[str]
) -> tuple[Splits, Origin, Table | None]:
    path = data if isinstance(data, Path) else None
    mimic = path is not None and sources.in_restricted_source(path)
    if path and isinstance(dataset.answer, Entities) and not columns and is_tagged(path):
        return {"test": tagged_items(path)}, _own_origin(dataset, [], mimic), None
    table = open_table(dataset, data, columns, others)
    if sources.source(dataset.name).access == "restricted":
        # The release's name for the file, or its names for both columns, mark a copy of it.
        theirs, stem = (*dataset.text[1:], *dataset.gold[1:]), Path(dataset.file).stem.lower()
        mimic |= path is not None and path.name.lower().startswith(f"{stem}.")
        mimic |= bool(theirs) and all(name in table for name in theirs)
    return table_items(dataset, table, others=others), _own_origin(dataset, [table], mimic), table


def _own_origin(dataset: Dataset, tables: list[Table], mimic: bool) -> Origin:
    """A table that names people is about patients, whatever the task."""
    mimic |= any(map(own.is_credentialed, tables))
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


def release_items(
    dataset: Dataset,
    path_of: Callable[[str], Path],
    split: str,
    options: int | None,
    others: Sequence[str] = (),
) -> Splits:
    """A release's splits. Of MIMIC-CXR, too large to read whole, only `split` is evaluated."""

    def read(name: str, split: str) -> Splits:
        if isinstance(dataset.answer, Entities):
            return {split: tagged_items(path_of(name), split)}
        return table_items(dataset, open_table(dataset, path_of(name), {}), split)

    if dataset.name == "mimic_cxr":
        return _cxr_reports(path_of("files"), path_of(dataset.file), split, others)
    splits = read((options == 4 and dataset.four_options) or dataset.file, "test")
    if dataset.name == "pubmedqa":
        return _by_test_ids(splits["test"], path_of(PUBMEDQA_TEST))
    return splits | (read(dataset.pool, "train") if dataset.pool else {})


def with_four_options(item: Item) -> Item:
    """A five-option question without one of its wrong options, chosen by its id."""
    if len(item.options) != 5:
        return item
    key = ascii_uppercase.index(item.target)
    dropped = random.Random(item.id).choice([index for index in range(5) if index != key])
    options = item.options[:dropped] + item.options[dropped + 1 :]
    fields = {**item.fields, OPTIONS: options}
    return replace(item, fields=fields, target=ascii_uppercase[key - (dropped < key)])


def _by_test_ids(items: list[Item], path: Path) -> Splits:
    """The test set is a list of ids, not a range of rows, so the file's order changes nothing."""
    with open_text(path) as handle:
        try:
            ids = {str(pmid) for pmid in json.load(handle)}
        except (ValueError, TypeError):
            raise ClinicalError(f"{path} is not a JSON object of PMIDs. Fetch it again.") from None
    if missing := ids - {item.id for item in items}:
        raise ClinicalError(
            f"{path} lists {len(missing)} PMIDs that have no question. Fetch both again."
        )
    items = sorted(items, key=lambda item: item.id)
    return {
        "test": [item for item in items if item.id in ids],
        "train": [item for item in items if item.id not in ids],
    }


def _cxr_reports(tree: Path, split_file: Path, split: str, others: Sequence[str]) -> Splits:
    """One split of MIMIC-CXR, and a fixed draw of the training reports that are in the tree."""
    table = read_table(split_file, _COLUMNS)
    table.require(*_COLUMNS)
    # The file has a row for each image, and a study may have several.
    patients: dict[str, dict[str, str]] = {name: {} for name in _SPLITS.values()}
    for index, row in enumerate(table.frame.select(_COLUMNS).iter_rows()):
        study, subject, name = (cell.strip().lower() for cell in row)
        if name not in _SPLITS or not (study.isdecimal() and subject.isdecimal()):
            raise ClinicalError(
                f"{table.where(index)}: the ids must be numbers, and the split train, validate "
                "or test. Download the split file again."
            )
        patients[_SPLITS[name]][study] = subject
    drawn = sorted(patients["train"], key=digest)[:POOL_REPORTS]
    splits: Splits = {split: [], "train": []}
    with progress("Reading reports", len(patients[split]) + len(drawn)) as advance:
        for name, studies in ((split, sorted(patients[split])), ("train", drawn)):
            for study in studies:
                subject = patients[name][study]
                path = tree / f"p{subject[:2]}" / f"p{subject}" / f"s{study}.txt"
                if path.is_file():
                    with open_text(path) as handle:
                        splits[name].append(_cxr_item(study, subject, handle.read(), others))
                elif name == split:
                    raise ClinicalError(
                        f"{path} is in the {split} split, but is missing. Unpack all of "
                        "mimic-cxr-reports.zip beside the split file."
                    )
                advance(1)
    return splits


def _cxr_item(study: str, subject: str, text: str, others: Sequence[str]) -> Item:
    report = read_row({"report": text}, "report", others)
    # The files are wrapped at a fixed width, so their line breaks mean nothing.
    findings, gold = (" ".join(section.split()) for section in report[:2])
    shown = {name: " ".join(section.split()) for name, section in report.others.items()}
    return ReportItem(study, {"findings": findings}, gold, f"patient {subject}", others=shown)


def is_tagged(path: Path) -> bool:
    """Whether a file starts with a token and its tag."""
    if {".parquet", ".xlsx", ".xls", ".pdf"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    with open_text(path) as handle:
        return bool(_ANY_TAG.fullmatch(next(filter(str.strip, handle), "").strip()))


def tagged_items(path: Path, split: str = "test") -> list[Item]:
    """One item a sentence. Sentences repeat, so the id is the position, from 0."""
    with open_text(path) as handle:
        lines = [(number, line.strip()) for number, line in enumerate(handle, 1)]
    # CoNLL files mark the start of each document with a line that is no sentence.
    lines = [(number, line) for number, line in lines if not line.startswith("-DOCSTART-")]
    items: list[Item] = []
    for filled, sentence in groupby(lines, key=lambda pair: bool(pair[1])):
        if not filled:
            continue
        tokens: list[str] = []
        mentions: list[list[str]] = []
        previous = "O"
        for number, line in sentence:
            found = _LINE.fullmatch(line)
            if not found:
                raise ClinicalError(
                    f"{path}, line {number}: this is not a token, a tab and one of the tags O, "
                    "B-Disease and I-Disease. Correct the line."
                )
            tokens.append(found[1])
            tag = found[2][0].upper()
            if tag == "B" or (tag == "I" and previous == "O"):
                mentions.append([])
            if tag != "O":
                mentions[-1].append(found[1])
            previous = tag
        distinct: dict[str, str] = {}
        for mention in map(" ".join, mentions):
            distinct.setdefault(mention.casefold(), mention)
        row = str(len(items))
        fields = {"sentence": " ".join(tokens)}
        items.append(Item(row, fields, write_list(distinct.values()), f"{split} {row}"))
    return items
