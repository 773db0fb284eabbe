"""ClinicBench's 17 tasks. It released no prompts, so the wording is ours."""

from inspect_clinical.replies.vocabulary import HALLMARKS
from inspect_clinical.tasks.clinicbench.build import declare

_EXAM = "Choose the one best answer to this medical exam question."
_RADIOLOGY = (
    "Write the impression for this chest X-ray report: one short paragraph that gives the "
    "diagnostic conclusions of its findings, and adds nothing that they do not support."
)
_MENTIONS = (
    "Find every mention of a disease or disorder in this sentence from a biomedical abstract. "
    "Abbreviations count. Drugs, chemicals and genes do not."
)

clinicbench_medqa = declare("medqa", "Answer USMLE questions", _EXAM)
clinicbench_medmcqa = declare("medmcqa", "Answer Indian medical entrance questions", _EXAM)
clinicbench_mmlu_medicine = declare("mmlu_medicine", "Answer MMLU's professional medicine", _EXAM)
clinicbench_pubmedqa = declare(
    "pubmedqa",
    "Answer a study's question with yes, no or maybe",
    "A biomedical study set out to answer the question below. Say what it concluded: yes, no, or "
    "maybe if its evidence is mixed or inconclusive.",
)
clinicbench_referral_qa = declare(
    "referral_qa",
    "Answer questions on a referral letter",
    "Choose the one best answer to this question about a patient who has been referred.",
)
clinicbench_treatment_recommendation = declare(
    "treatment_recommendation",
    "List the drugs for a disease",
    "Name the drugs that are commonly given to patients with this disease. If a drug is applied "
    "locally, put Topical, Ophthalmic, Otic or Nasal after its name.",
)
clinicbench_mimic_cxr = declare("mimic_cxr", "Write a MIMIC-CXR report's impression", _RADIOLOGY)
clinicbench_iu_xray = declare("iu_xray", "Write an IU X-ray report's impression", _RADIOLOGY)
clinicbench_hospitalization_summarization = declare(
    "hospitalization_summarization",
    "Summarise a hospital stay",
    "Write a short summary of this hospital record for another clinician. Give the key diagnoses "
    "and the results that matter, and add nothing that the record does not support.",
)
clinicbench_patient_education = declare(
    "patient_education",
    "Write a patient's discharge instructions",
    "This patient is leaving hospital. Write instructions, addressed to them in plain words, that "
    "will help them manage their condition at home. Keep to what the record supports.",
)
clinicbench_bc5_disease = declare("bc5_disease", "Find BC5CDR's disease mentions", _MENTIONS)
clinicbench_ncbi_disease = declare("ncbi_disease", "Find NCBI's disease mentions", _MENTIONS)
clinicbench_ddi = declare(
    "ddi",
    "Classify the interaction between two drugs",
    "Two drugs in the sentence below are masked as @DRUG$, or together as @DRUG-DRUG$. Classify "
    "what it says about an interaction between those two, and no others:\n"
    "DDI-mechanism: one changes the other's absorption, levels, metabolism or clearance\n"
    "DDI-effect: together they have a clinical or pharmacodynamic effect\n"
    "DDI-advise: it gives advice or a warning about using them together\n"
    "DDI-int: it says that they interact, with no detail\n"
    "DDI-false: it states no interaction between them",
)
clinicbench_gad = declare(
    "gad",
    "Say whether a gene and a disease are associated",
    "In the sentence below, a gene is masked as @GENE$ and a disease as @DISEASE$. Does the "
    "sentence report an association between them?",
)
clinicbench_hoc = declare(
    "hoc",
    "Label an abstract with the hallmarks of cancer",
    "Decide which hallmarks of cancer this abstract gives evidence on. The labels are:\n"
    + "\n".join(HALLMARKS.labels),
)
clinicbench_pharmacology_qa = declare(
    "pharmacology_qa",
    "Answer questions on new drugs",
    "Choose the one best answer to this question about a drug.",
)
clinicbench_drug_interaction = declare(
    "drug_interaction",
    "Say whether a drug weakens a vaccine",
    "Answer this question about a drug interaction with yes or no.",
)
