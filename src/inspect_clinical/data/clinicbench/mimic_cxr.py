"""MIMIC-CXR's tree of reports and its split file."""

from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical._progress import progress
from inspect_clinical.data.items import Item
from inspect_clinical.data.sections import clean_sections
from inspect_clinical.data.tables import open_text, read_table

# The training split has over 200,000 reports, each a file. Shots and baselines need far fewer.
POOL_REPORTS = 5000

_SPLITS = {"train": "train", "validate": "validation", "test": "test"}
_COLUMNS = ("study_id", "subject_id", "split")


def cxr_reports(tree: Path, split_file: Path, split: str) -> dict[str, list[Item]]:
    """One split's reports, and a fixed draw of the training reports that are in the tree."""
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
    splits: dict[str, list[Item]] = {split: [], "train": []}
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
    return Item(study, findings, impression if findings else "", f"patient {subject}")
