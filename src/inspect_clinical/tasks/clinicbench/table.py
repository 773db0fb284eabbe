"""From a table, in the release's layout or ours, to items: its lists, labels and options."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import polars as pl

from inspect_clinical._files import digest
from inspect_clinical._messages import BadItemError, ClinicalError, listed
from inspect_clinical.data import own
from inspect_clinical.data.cells import refuse
from inspect_clinical.data.formats import column_key
from inspect_clinical.data.items import OPTIONS, Item, ReportItem, Splits
from inspect_clinical.data.missing import is_missing
from inspect_clinical.data.sections import OTHER_SECTIONS, read_row, without_heading
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.metrics.matching import mention_key
from inspect_clinical.replies.text import write_list
from inspect_clinical.replies.vocabulary import Vocabulary
from inspect_clinical.scorers.choice import Choice
from inspect_clinical.scorers.entities import Drugs, Entities
from inspect_clinical.scorers.labels import Label, LabelSet
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.tasks.clinicbench.dataset import Column, Dataset

_OPTIONS = ("options", "choices")
# Only as far as R, since names match without their underscores: `option_s` would be `options`.
_EACH_OPTION = [(f"option_{x}", f"op{x}", f"choice_{x}", x) for x in ascii_lowercase[:18]]
_MIMIC_IDS = ("hadm_id", "dicom_id", "study_id")
_WHOLE = "report"

_BINARY = {"1": "yes", "1.0": "yes", "y": "yes", "0": "no", "0.0": "no", "n": "no"}
_NOTHING = ("none", "n/a", "#n/a", "nan", "null", "-")
_SEPARATOR = re.compile(r"[;|\r\n]")
# A comma after a space is a token of a mention, and one before a digit is part of a chemical name.
_COMMA = re.compile(r"\S,(?!\d)")
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s+(.*)", re.DOTALL)
# DDI's ids name a document, a sentence and a pair.
_DOCUMENT = re.compile(r"(.+\.d\d+)\.s\d+\.p\d+")


def open_table(
    dataset: Dataset, data: Any, columns: Mapping[str, str], others: Sequence[str] = ()
) -> Table:
    """Read a file or a frame. The release's names for columns stay beside ours."""
    layout = _layout(dataset)
    ours = list(dict.fromkeys([*(column[0] for column in layout), "patient", "split", "language"]))
    if dataset.is_radiology:
        ours += [_WHOLE, *OTHER_SECTIONS]
    if unknown := [name for name in columns if name not in ours]:
        shown = [name for name in ours if not re.fullmatch("option_[c-z]", name)]
        raise ClinicalError(
            f"columns={unknown[0]}=...: our name comes first, and must be {listed(shown)}. "
            f"Example: columns={dataset.text[0]}=Body."
        )
    if dataset.headless and not columns and isinstance(data, Path):
        with suppress(ClinicalError):
            table = read_table(data, dataset.headless, headed=False)
            first = [column_key(cell) for cell in table.frame.row(0)]
            # Such a file's rows end in a key of one character.
            if len(first[-1]) == 1 and not {dataset.text[0], dataset.gold[0]} & {*first}:
                return table
    names = [*(name for column in layout for name in column), *own.COLUMNS, *_MIMIC_IDS]
    if dataset.is_radiology:
        names += [_WHOLE, *others]
    table = read_table(data, names, columns)
    # The release's name comes first: MedQA's `answer` is a text, and its `answer_idx` the key.
    found = {
        column[0]: next((name for name in (*column[1:], column[0]) if name in table), None)
        for column in layout
        if column[0] not in columns
    }
    copies = (pl.col(theirs).alias(name) for name, theirs in found.items() if theirs)
    return replace(table, frame=table.frame.with_columns(copies))


def table_items(
    dataset: Dataset, table: Table, default_split: str = "test", others: Sequence[str] = ()
) -> Splits:
    """Every row as an item. A summary that lacks a part has an empty answer."""
    parts = (dataset.text[0], dataset.gold[0])
    is_whole = dataset.is_radiology and _WHOLE in table and not any(x in table for x in parts)
    table.require(*([] if is_whole else parts))
    records = [{name: cell.strip() for name, cell in row.items()} for row in table.records()]
    reports = []
    if dataset.is_radiology:
        reports = [read_row(record, _WHOLE if is_whole else None, others) for record in records]
        for record, report in zip(records, reports, strict=True):
            record.update(findings=report.findings, impression=report.impression)
    options = _all_options(dataset, table, records)
    first = _first_number(table, records, options) if isinstance(dataset.answer, Choice) else None
    cells = [record[dataset.gold[0]] for record in records]
    separated = any(cell.startswith("[") or _SEPARATOR.search(cell) for cell in cells)
    if isinstance(dataset.answer, Entities | Drugs) and not separated:
        problem = f"a comma in {dataset.gold[0]} could separate two names or be part of one."
        commas = pl.Series([bool(_COMMA.search(cell)) for cell in cells])
        refuse(table, commas, f'{problem} Write two as a; b, and one as ["a, b"].')
    splits: Splits = {}
    spellings: dict[str, str] = {}
    for index, labels in enumerate(own.row_labels(table, default_split)):
        record = records[index]
        text = dataset.repair(record[dataset.text[0]]).strip()
        if isinstance(dataset.answer, Summary) and is_missing(text):
            text = ""
        try:
            if not text and not isinstance(dataset.answer, Summary):
                raise BadItemError(f"{dataset.text[0]} is blank. Fill or remove the row.")
            gold = _gold(dataset, record[dataset.gold[0]], options[index], first)
        except BadItemError as error:
            raise ClinicalError(f"{table.where(index)}: {error}") from None
        groups = {}
        for name in (column[0] for column in dataset.groups if column[0] in record):
            # `cardiology.` and `Cardiology` are one group, spelled as it first was.
            group = " ".join((dataset.repair(record[name]) or "unknown").split())
            groups[name] = spellings.setdefault(mention_key(group).rstrip("."), group)
        fields: dict[str, Any] = {dataset.text[0]: text}
        for name in dataset.evidence[:1]:
            separator = ", " if isinstance(dataset.answer, Drugs) else "\n"
            fields[name] = dataset.repair(passage_in(record.get(name, ""), separator))
        if options[index]:
            fields[OPTIONS] = options[index]
        cluster = _cluster(labels, record.get("cluster", ""))
        item = Item(labels.id, fields, gold if text else "", cluster, {**groups, **labels.groups})
        if reports:
            item = ReportItem(**vars(item), others=reports[index].others)
        splits.setdefault(labels.split, []).append(item)
    return splits


def _layout(dataset: Dataset) -> list[Column]:
    options = [_OPTIONS, *_EACH_OPTION] if isinstance(dataset.answer, Choice) else []
    named = (dataset.text, dataset.gold, dataset.evidence, *options, dataset.id, dataset.cluster)
    return [column for column in (*named, *dataset.groups) if column]


def _cluster(labels: own.Labels, shared: str) -> str:
    if labels.cluster.startswith("patient "):
        return labels.cluster
    if shared:
        # A checksum, since what rows share may be a whole letter.
        return f"source {digest(shared.casefold().split())[:16]}"
    document = _DOCUMENT.fullmatch(labels.id)
    return document[1] if document else labels.cluster


def _gold(dataset: Dataset, cell: str, options: tuple[str, ...], first: int | None) -> str:
    name = dataset.gold[0]
    match dataset.answer:
        case Summary():
            return "" if is_missing(without_heading(cell)) else without_heading(cell)
        case Choice():
            return letter_in(cell, options, first)
        case Label(names=names):
            return label_in(cell, names, name)
        case LabelSet(names=names):
            # No label has a comma, so here one can only separate two.
            parts = list_in(cell if cell.startswith("[") else cell.replace(",", ";"), name)
            given = {label_in(part, names, f"one of the {name}") for part in parts}
            return write_list(label for label in names.labels if label in given)
        case Drugs() if not cell:
            raise BadItemError(f"{name} is blank. Fill or remove the row.")
    return write_list(list_in(cell, name))


def _all_options(
    dataset: Dataset, table: Table, records: Sequence[Mapping[str, str]]
) -> list[tuple[str, ...]]:
    if not isinstance(dataset.answer, Choice):
        return [()] * len(records)
    names = [name for name, *_ in _EACH_OPTION]
    # `q` is more likely a question than a 17th option, so a lone column does not count.
    count = max([2] + [i + 1 for i, x in enumerate(names) if x in table and names[i - 2] in table])
    apart = [] if "options" in table else names[:count]
    table.require(*apart)
    found = []
    for index, record in enumerate(records):
        try:
            texts = [record[name] for name in apart] if apart else options_in(record["options"])
            while texts and not texts[-1]:
                texts.pop()
            if not 2 <= len(texts) <= len(ascii_lowercase) or not all(texts):
                raise BadItemError(
                    "a question needs 2 to 26 options, with no blank one among them. In one "
                    'cell, write them as ["first", "second"] or as first | second.'
                )
        except BadItemError as error:
            raise ClinicalError(f"{table.where(index)}: {error}") from None
        found.append(tuple(dataset.repair(text).strip() for text in texts))
    return found


def _first_number(
    table: Table, records: Sequence[Mapping[str, str]], options: Sequence[tuple[str, ...]]
) -> int | None:
    """Where the keys are numbers, option A's: MedMCQA's own files have 1, and its Hub copy 0."""
    keys = [(row["answer"], texts) for row, texts in zip(records, options, strict=True)]
    if not all(re.fullmatch(r"(?:-?[0-9]{1,2}(?:\.0)?)?", key) for key, _ in keys):
        return None
    if "cop" not in table and all(key in texts for key, texts in keys):
        return None
    numbers = [(int(float(key or -1)), len(texts)) for key, texts in keys]
    from_zero = any(number == 0 for number, _ in numbers)
    from_one = any(number == count for number, count in numbers)
    # With a number out of range either way, the row that holds it makes the better message.
    if from_zero == from_one and all(0 <= number <= count for number, count in numbers):
        raise ClinicalError(
            f"{table.path}: the answers are numbers, and do not show whether the first option is "
            "0 or 1. Give them as letters."
        )
    return 0 if from_zero else 1


def list_in(cell: str, name: str) -> list[str]:
    """A JSON or Python list, or items between semicolons, bars or lines. Never between commas."""
    value = _structure(cell, name) if cell.startswith("[") else _SEPARATOR.split(cell)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadItemError(f'{name} is not a list of texts. Write it as ["a", "b"] or as a; b.')
    items = [" ".join(item.split()) for item in value if item.strip()]
    is_empty = len(items) == 1 and items[0].lower() in _NOTHING
    return [] if is_empty else list(dict.fromkeys(items))


def passage_in(cell: str, separator: str) -> str:
    """A text, which may come as a list of its parts."""
    with suppress(BadItemError):
        value = _structure(cell, "") if cell.startswith(("[", "{")) else None
        value = value.get("contexts") if isinstance(value, dict) else value
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            return separator.join(value)
    return cell


def label_in(cell: str, vocabulary: Vocabulary, name: str) -> str:
    """A label as the vocabulary spells it."""
    if "yes" in vocabulary.labels and len(vocabulary.labels) == 2:
        cell = _BINARY.get(cell.lower(), cell)
    if found := vocabulary.pattern.fullmatch(cell.removesuffix(".")):
        return vocabulary.label(found)
    raise BadItemError(f"{name} is blank or unknown. Use {listed(vocabulary.labels)}.")


def options_in(cell: str) -> list[str]:
    """Options as a list, as an object keyed by letter, or between bars or lines."""
    parts = [part.strip() for part in re.split(r"[|\r\n]", cell) if part.strip()]
    value = _structure(cell, "options") if cell.startswith(("[", "{")) else parts
    if isinstance(value, list) and all(isinstance(option, Mapping) for option in value):
        value = {option.get("key"): option.get("value") for option in value}
    if isinstance(value, dict):
        keyed = {str(key).upper(): text for key, text in value.items() if text is not None}
        value = [keyed.get(letter) for letter in ascii_uppercase[: len(keyed)]]
    if not isinstance(value, list) or not all(isinstance(x, str | int | float) for x in value):
        raise BadItemError(
            'the options cannot be read. Write them as ["first", "second"], or in the columns '
            "option_a, option_b and so on."
        )
    texts = [str(option).strip() for option in value]
    lettered = [found for text in texts if (found := _LETTERED.fullmatch(text))]
    if "".join(found[1].upper() for found in lettered) == ascii_uppercase[: len(texts)]:
        return [found[2] for found in lettered]
    return texts


def letter_in(cell: str, options: tuple[str, ...], first: int | None) -> str:
    """The key's letter. It is given as one, as the option's text, or as a number from `first`."""
    letters = list(ascii_uppercase[: len(options)])
    if first is not None:
        found = [x for i, x in enumerate(letters) if cell.removesuffix(".0") == str(i + first)]
    elif (letter := cell.upper().removeprefix("OPTION ").strip("().")) in letters:
        found = [letter]
    else:
        both = _LETTERED.fullmatch(cell)
        found = [
            letter
            for letter, text in zip(letters, options, strict=True)
            if cell.casefold() == text.casefold()
            or (both and (both[1].upper(), both[2].casefold()) == (letter, text.casefold()))
        ]
    if len(found) != 1:
        raise BadItemError(
            f"the answer does not name one option. Give a letter from A to {letters[-1]}. "
            "Rows whose answer is hidden (blank or -1) cannot be scored."
        )
    return found[0]


def _structure(cell: str, name: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    failures = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    # A stray backslash is only a warning, which says nothing useful here.
    with warnings.catch_warnings(action="ignore"), suppress(*failures):
        return ast.literal_eval(cell)
    raise BadItemError(f'{name} starts like a list but is not one. Write it as ["a", "b"].')
