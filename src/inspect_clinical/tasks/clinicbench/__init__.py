"""ClinicBench's 17 tasks. It released no prompts, so the wording is ours."""

import html
import re
from typing import Any

from inspect_ai.scorer import Metric, metric

from inspect_clinical.replies.vocabulary import Vocabulary
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.choice import Choice
from inspect_clinical.scorers.entities import Drugs, Entities
from inspect_clinical.scorers.labels import Label, LabelSet
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.tasks.clinicbench import vocabulary
from inspect_clinical.tasks.clinicbench.dataset import Dataset
from inspect_clinical.tasks.clinicbench.vocabulary import HALLMARKS
from inspect_clinical.tasks.scorer import answer_scorer, figures_metric


def _label(names: Vocabulary, negative: str | None = None) -> Label:
    return Label(names.labels, vocabulary=names, negative=negative)


def _without_stray_quote(text: str) -> str:
    return text[:-1] if text.endswith('"') and text.count('"') % 2 else text


def _without_drugbank_marks(text: str) -> str:
    """Citation tags go, and so does the stray character that is one row's type."""
    return "" if text == "Ω" else re.sub(r"\[[A-Z]\d+(?:, ?[A-Z]\d+)*\]", "", text)


_EXAM: dict[str, Any] = {
    "instruction": "Choose the one best answer to this medical exam question.",
    "answer": Choice(),
}
_RADIOLOGY: dict[str, Any] = {
    "instruction": "Write the impression for this chest X-ray report: one short paragraph that "
    "gives the diagnostic conclusions of its findings, and adds nothing that they do not support.",
    "answer": Summary(noun="impression", findings=True),
    "text": ("findings",),
    "gold": ("impression",),
    "sample": "reports",
    "patient_records": True,
}
_MENTIONS: dict[str, Any] = {
    "instruction": "Find every mention of a disease or disorder in this sentence from a biomedical "
    "abstract. Abbreviations count. Drugs, chemicals and genes do not.",
    "answer": Entities(),
    "text": ("sentence",),
    "gold": ("entities",),
    "pool": "train.tsv",
}

_ALL = (
    Dataset(
        name="medqa",
        title="Answer USMLE questions",
        gold=("answer", "answer_idx"),
        pool="dev.tsv",
        four_options="phrases_no_exclude_test.jsonl",
        groups=(("step", "meta_info"), ("specialty",)),
        repair=_without_stray_quote,
        **_EXAM,
    ),
    Dataset(
        name="medmcqa",
        title="Answer Indian medical entrance questions",
        gold=("answer", "cop"),
        file="dev.json",
        groups=(("subject", "subject_name"), ("specialty",)),
        **_EXAM,
    ),
    Dataset(
        name="mmlu_medicine",
        title="Answer MMLU's professional medicine",
        file="professional_medicine_test.csv",
        pool="professional_medicine_dev.csv",
        headless=("question", "option_a", "option_b", "option_c", "option_d", "answer"),
        **_EXAM,
    ),
    Dataset(
        name="pubmedqa",
        title="Answer a study's question with yes, no or maybe",
        instruction="A biomedical study set out to answer the question below. Say what it "
        "concluded: yes, no, or maybe if its evidence is mixed or inconclusive.",
        answer=_label(vocabulary.YES_NO_MAYBE),
        gold=("answer", "final_decision"),
        file="ori_pqal.json",
        id=("id", "pubid"),
        evidence=("abstract", "contexts", "context"),
        evidence_shown=True,
    ),
    Dataset(
        name="referral_qa",
        title="Answer questions on a referral letter",
        instruction="Choose the one best answer to this question about a patient who has been "
        "referred.",
        answer=Choice(),
        file="Referral-QA.xlsx",
        evidence=("letter",),
        evidence_shown=True,
        cluster=("cluster", "letter"),
        patient_records=True,
    ),
    Dataset(
        name="treatment_recommendation",
        title="List the drugs for a disease",
        instruction="Name the drugs that are commonly given to patients with this disease. If a "
        "drug is applied locally, put Topical, Ophthalmic, Otic or Nasal after its name.",
        answer=Drugs(),
        text=("disease",),
        gold=("drugs", "commonmedications"),
        file="Treatment-Recommendation.csv",
        id=("id", "idx"),
        evidence=("symptoms", "symptom"),
    ),
    Dataset(
        name="mimic_cxr",
        title="Write a MIMIC-CXR report's impression",
        file="mimic-cxr-2.0.0-split.csv",
        other_sources=("iu_xray",),
        **_RADIOLOGY,
    ),
    Dataset(
        name="iu_xray",
        title="Write an IU X-ray report's impression",
        file="indiana_reports.csv",
        **_RADIOLOGY,
    ),
    Dataset(
        name="hospitalization_summarization",
        title="Summarise a hospital stay",
        instruction="Write a short summary of this hospital record for another clinician. Give the "
        "key diagnoses and the results that matter, and add nothing that the record does not "
        "support.",
        answer=Summary(),
        text=("record", "instruct"),
        gold=("summary", "answer"),
        file="Hospitalization-Summarization.json",
        patient_records=True,
    ),
    Dataset(
        name="patient_education",
        title="Write a patient's discharge instructions",
        instruction="This patient is leaving hospital. Write instructions, addressed to them in "
        "plain words, that will help them manage their condition at home. Keep to what the record "
        "supports.",
        answer=Summary(noun="instructions"),
        text=("record", "discharge_summary"),
        gold=("instructions", "discharge_instruction"),
        file="Patient-Education.csv",
        patient_records=True,
    ),
    Dataset(name="bc5_disease", title="Find BC5CDR's disease mentions", **_MENTIONS),
    Dataset(name="ncbi_disease", title="Find NCBI's disease mentions", **_MENTIONS),
    Dataset(
        name="ddi",
        title="Classify the interaction between two drugs",
        instruction="Two drugs in the sentence below are masked as @DRUG$, or together as "
        "@DRUG-DRUG$. Classify what it says about an interaction between those two, and no "
        "others:\n"
        "DDI-mechanism: one changes the other's absorption, levels, metabolism or clearance\n"
        "DDI-effect: together they have a clinical or pharmacodynamic effect\n"
        "DDI-advise: it gives advice or a warning about using them together\n"
        "DDI-int: it says that they interact, with no detail\n"
        "DDI-false: it states no interaction between them",
        answer=_label(vocabulary.INTERACTIONS, negative="DDI-false"),
        text=("sentence",),
        gold=("label",),
        pool="dev.tsv",
        id=("id", "index"),
    ),
    Dataset(
        name="gad",
        title="Say whether a gene and a disease are associated",
        instruction="In the sentence below, a gene is masked as @GENE$ and a disease as @DISEASE$. "
        "Does the sentence report an association between them?",
        answer=_label(vocabulary.ASSOCIATION, negative="no"),
        text=("sentence",),
        gold=("label",),
        pool="train.tsv",
        id=("id", "index"),
        headless=("sentence", "label"),
    ),
    Dataset(
        name="hoc",
        title="Label an abstract with the hallmarks of cancer",
        instruction="Decide which hallmarks of cancer this abstract gives evidence on. The labels "
        "are:\n" + "\n".join(HALLMARKS.labels),
        answer=LabelSet(HALLMARKS.labels, vocabulary=HALLMARKS, named=False),
        text=("abstract", "text"),
        gold=("labels",),
        pool="train.tsv",
        id=("id", "pmid"),
        repair=html.unescape,
    ),
    Dataset(
        name="pharmacology_qa",
        title="Answer questions on new drugs",
        instruction="Choose the one best answer to this question about a drug.",
        answer=Choice(),
        file="Pharmacology-QA.xlsx",
        evidence=("description",),
        evidence_shown=False,
        cluster=("cluster", "drug", "name"),
        groups=(("type",), ("specialty",)),
        repair=_without_drugbank_marks,
    ),
    Dataset(
        name="drug_interaction",
        title="Say whether a drug weakens a vaccine",
        instruction="Answer this question about a drug interaction with yes or no.",
        answer=_label(vocabulary.LOWER_EFFICACY),
        file="Drug-Interaction-for-Emerging-Drugs.csv",
    ),
)
DATASETS = {dataset.name: dataset for dataset in _ALL}


@answer_scorer
def clinicbench(dataset: str, **options: Any) -> Answer:
    """The scorer of every ClinicBench task."""
    return DATASETS[dataset].answer.with_options(options)


@metric(scores="unreduced")
def clinicbench_figures(headline: str = "accuracy", excluded: int = 0) -> Metric:
    """The metric that these tasks' logs of format 1 name. Figures need no more than the rows."""

    def answer_of(rows: Any) -> Answer:
        alike = [x.answer for x in _ALL if x.answer.headline.name == headline]
        labelled = bool(rows) and "gold" in rows[0].stats
        return next((x for x in alike if isinstance(x, Label) == labelled), alike[0])

    return figures_metric(answer_of, excluded)


DECLARATIONS = tuple(dataset.declaration(clinicbench) for dataset in _ALL)
