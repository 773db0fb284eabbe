"""Each dataset's published files, wherever they are kept."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from string import ascii_uppercase

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical._progress import progress
from inspect_clinical.data.items import OPTIONS, Item, Splits
from inspect_clinical.data.sections import clean_sections
from inspect_clinical.data.tables import open_text, read_table
from inspect_clinical.replies.writing import write_list
from inspect_clinical.scorers.entities import Entities
from inspect_clinical.tasks.clinicbench.dataset import Dataset
from inspect_clinical.tasks.clinicbench.table import open_table, table_items

PUBMEDQA_TEST = "test_ground_truth.json"
# MIMIC-CXR has over 200,000 training reports, each a file. Shots and baselines need far fewer.
POOL_REPORTS = 5000

_SPLITS = {"train": "train", "validate": "validation", "test": "test"}
_COLUMNS = ("study_id", "subject_id", "split")


def release_items(
    dataset: Dataset, path_of: Callable[[str], Path], split: str, options: int | None
) -> Splits:
    """The release's splits.

    Args:
        dataset: Any but IU X-ray, which `mimic_repsum` reads too.
        path_of: Finds one of the release's files by name.
        split: The split to evaluate, for the one dataset that is too large to read whole.
        options: 4 for MedQA's variant.
    """
    if dataset.name == "mimic_cxr":
        return _cxr_reports(path_of("files"), path_of(dataset.file), split)
    name = dataset.four_options if options == 4 and dataset.four_options else dataset.file
    splits = _file(dataset, path_of(name), "test")
    if dataset.name == "pubmedqa":
        return _by_test_ids(splits["test"], path_of(PUBMEDQA_TEST))
    return splits | (_file(dataset, path_of(dataset.pool), "train") if dataset.pool else {})


def with_four_options(item: Item) -> Item:
    """A five-option question without one of its wrong options, chosen by its id."""
    if len(item.options) != 5:
        return item
    key = ascii_uppercase.index(item.target)
    dropped = random.Random(item.id).choice([index for index in range(5) if index != key])
    options = item.options[:dropped] + item.options[dropped + 1 :]
    fields = {**item.fields, OPTIONS: options}
    return replace(item, fields=fields, target=ascii_uppercase[key - (dropped < key)])


def _file(dataset: Dataset, path: Path, split: str) -> Splits:
    if isinstance(dataset.answer, Entities):
        return {split: tagged_items(path, split)}
    return table_items(dataset, open_table(dataset, path, {}), split)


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


def _cxr_reports(tree: Path, split_file: Path, split: str) -> Splits:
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
                    splits[name].append(_report(path, study, subject))
                elif name == split:
                    raise ClinicalError(
                        f"{path} is in the {split} split, but is missing. Unpack all of "
                        "mimic-cxr-reports.zip beside the split file."
                    )
                advance(1)
    return splits


def _report(path: Path, study: str, subject: str) -> Item:
    with open_text(path) as handle:
        # The files are wrapped at a fixed width, so their line breaks mean nothing.
        findings, impression = (" ".join(part.split()) for part in clean_sections(handle.read()))
    return Item(study, {"findings": findings}, impression if findings else "", f"patient {subject}")


# Not read as a table: a lone quote can be a token, and blank lines carry meaning.
_LINE = re.compile(r"(\S+)[ \t]+(O|[BI](?:-Disease)?)", re.IGNORECASE)
_ANY_TAG = re.compile(r"\S+[ \t]+(?:O|[BI](?:-\S+)?)")


def is_tagged(path: Path) -> bool:
    """Whether a file starts with a token and its tag."""
    if {".parquet", ".xlsx", ".xls", ".pdf"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    with open_text(path) as handle:
        return any(
            _ANY_TAG.fullmatch(line.strip()) for line in islice(filter(str.strip, handle), 1)
        )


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
