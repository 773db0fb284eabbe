"""What each dataset is. Nothing heavy is imported, since tasks are declared from these."""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from inspect_clinical.replies.vocabulary import (
    ASSOCIATION,
    HALLMARKS,
    INTERACTIONS,
    LOWER_EFFICACY,
    YES_NO,
    YES_NO_MAYBE,
    Vocabulary,
)
from inspect_clinical.replies.writing import write_answer

Kind = Literal["choice", "label", "label_set", "entities", "drugs", "summary"]

Column = tuple[str, ...]
"""Our name for a column, then the names that it has in the release."""


@dataclass(frozen=True)
class Dataset:
    """One dataset. Columns that are not named here never reach a prompt.

    Attributes:
        name: Also the name of its source in the registry.
        kind: The kind of answer, which decides how it is read and scored.
        file: The release's rows to evaluate.
        pool: The release's rows to learn from.
        evidence: Supporting text.
        evidence_shown: The default of the `evidence` argument; None if there is no such choice.
        cluster: What rows that are not independent have in common.
        groups: What figures are broken down by.
        vocabulary: The labels, for the two kinds that have them.
        negative: The label that F1 does not count. Without one, labels are scored by accuracy.
        headless: The columns of the release's files that have no header.
        repair: Undoes the release's known damage to a text.
        patient_records: Whether a user's own table is assumed to be restricted.
    """

    name: str
    kind: Kind
    text: Column
    answer: Column
    file: str
    pool: str | None = None
    id: Column = ("id",)
    evidence: Column = ()
    evidence_shown: bool | None = None
    cluster: Column = ("cluster",)
    groups: tuple[Column, ...] = (("specialty",),)
    vocabulary: Vocabulary = field(default=YES_NO, repr=False)
    negative: str | None = None
    headless: tuple[str, ...] = ()
    repair: Callable[[str], str] = str
    patient_records: bool = False

    @property
    def headline(self) -> str:
        """The name of its measure."""
        if self.kind == "choice" or (self.kind == "label" and self.negative is None):
            return "accuracy"
        return {"summary": "rougeL", "entities": "entity_f1"}.get(self.kind, "micro_f1")

    def written(self, answer: str) -> str:
        """A gold answer as the reply that prompts ask for."""
        return write_answer(answer) if self.kind in ("choice", "label") else answer


def _without_stray_quote(text: str) -> str:
    return text[:-1] if text.endswith('"') and text.count('"') % 2 else text


def _without_drugbank_marks(text: str) -> str:
    """Citation tags go, and so does the stray character that is one row's type."""
    return "" if text == "Ω" else re.sub(r"\[[A-Z]\d+(?:, ?[A-Z]\d+)*\]", "", text)


def _mentions(name: str) -> Dataset:
    return Dataset(name, "entities", ("sentence",), ("entities",), "test.tsv", "train.tsv")


def _summaries(name: str, text: Column, answer: Column, file: str) -> Dataset:
    return Dataset(name, "summary", text, answer, file, patient_records=True)


_ALL = (
    Dataset(
        "medqa",
        "choice",
        ("question",),
        ("answer", "answer_idx"),
        "test.tsv",
        "dev.tsv",
        groups=(("step", "meta_info"), ("specialty",)),
        repair=_without_stray_quote,
    ),
    Dataset(
        "medmcqa",
        "choice",
        ("question",),
        ("answer", "cop"),
        "dev.json",
        groups=(("subject", "subject_name"), ("specialty",)),
    ),
    Dataset(
        "mmlu_medicine",
        "choice",
        ("question",),
        ("answer",),
        "professional_medicine_test.csv",
        "professional_medicine_dev.csv",
        headless=("question", "option_a", "option_b", "option_c", "option_d", "answer"),
    ),
    Dataset(
        "pubmedqa",
        "label",
        ("question",),
        ("answer", "final_decision"),
        "ori_pqal.json",
        id=("id", "pubid"),
        evidence=("abstract", "contexts", "context"),
        evidence_shown=True,
        vocabulary=YES_NO_MAYBE,
    ),
    Dataset(
        "referral_qa",
        "choice",
        ("question",),
        ("answer",),
        "Referral-QA.xlsx",
        evidence=("letter",),
        evidence_shown=True,
        cluster=("cluster", "letter"),
        patient_records=True,
    ),
    Dataset(
        "treatment_recommendation",
        "drugs",
        ("disease",),
        ("drugs", "commonmedications"),
        "Treatment-Recommendation.csv",
        id=("id", "idx"),
        evidence=("symptoms", "symptom"),
    ),
    _summaries("mimic_cxr", ("findings",), ("impression",), "mimic-cxr-2.0.0-split.csv"),
    _summaries("iu_xray", ("findings",), ("impression",), "indiana_reports.csv"),
    _summaries(
        "hospitalization_summarization",
        ("record", "instruct"),
        ("summary", "answer"),
        "Hospitalization-Summarization.json",
    ),
    _summaries(
        "patient_education",
        ("record", "discharge_summary"),
        ("instructions", "discharge_instruction"),
        "Patient-Education.csv",
    ),
    _mentions("bc5_disease"),
    _mentions("ncbi_disease"),
    Dataset(
        "ddi",
        "label",
        ("sentence",),
        ("label",),
        "test.tsv",
        "dev.tsv",
        id=("id", "index"),
        vocabulary=INTERACTIONS,
        negative="DDI-false",
    ),
    Dataset(
        "gad",
        "label",
        ("sentence",),
        ("label",),
        "test.tsv",
        "train.tsv",
        id=("id", "index"),
        vocabulary=ASSOCIATION,
        negative="no",
        headless=("sentence", "label"),
    ),
    Dataset(
        "hoc",
        "label_set",
        ("abstract", "text"),
        ("labels",),
        "test.tsv",
        "train.tsv",
        id=("id", "pmid"),
        vocabulary=HALLMARKS,
        repair=html.unescape,
    ),
    Dataset(
        "pharmacology_qa",
        "choice",
        ("question",),
        ("answer",),
        "Pharmacology-QA.xlsx",
        evidence=("description",),
        evidence_shown=False,
        cluster=("cluster", "drug", "name"),
        groups=(("type",), ("specialty",)),
        repair=_without_drugbank_marks,
    ),
    Dataset(
        "drug_interaction",
        "label",
        ("question",),
        ("answer",),
        "Drug-Interaction-for-Emerging-Drugs.csv",
        vocabulary=LOWER_EFFICACY,
    ),
)

DATASETS: Mapping[str, Dataset] = {dataset.name: dataset for dataset in _ALL}
