"""Each dataset's published files, wherever they are kept."""

import json
import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.clinicbench.datasets import Dataset
from inspect_clinical.data.clinicbench.mimic_cxr import cxr_reports
from inspect_clinical.data.clinicbench.table import Splits, open_table, table_items
from inspect_clinical.data.clinicbench.tagged import tagged_items
from inspect_clinical.data.items import Item
from inspect_clinical.data.tables import open_text

FOUR_OPTIONS = "phrases_no_exclude_test.jsonl"
PUBMEDQA_TEST = "test_ground_truth.json"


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
        return cxr_reports(path_of("files"), path_of(dataset.file), split)
    splits = _file(dataset, path_of(FOUR_OPTIONS if options == 4 else dataset.file), "test")
    if dataset.name == "pubmedqa":
        return _by_test_ids(splits["test"], path_of(PUBMEDQA_TEST))
    return splits | (_file(dataset, path_of(dataset.pool), "train") if dataset.pool else {})


def with_four_options(item: Item) -> Item:
    """A five-option question without one of its wrong options, chosen by its id."""
    if len(item.options) != 5:
        return item
    key = ascii_uppercase.index(item.answer)
    dropped = random.Random(item.id).choice([index for index in range(5) if index != key])
    options = item.options[:dropped] + item.options[dropped + 1 :]
    return replace(item, options=options, answer=ascii_uppercase[key - (dropped < key)])


def _file(dataset: Dataset, path: Path, split: str) -> Splits:
    if dataset.kind == "entities":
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
