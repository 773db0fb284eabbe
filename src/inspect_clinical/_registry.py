"""Inspect's entry point. Every `inspect eval` imports it, so it loads no heavy library."""

import inspect_clinical.baselines.provider  # noqa: F401
from inspect_clinical.tasks.clinicbench import (
    clinicbench_bc5_disease,
    clinicbench_ddi,
    clinicbench_drug_interaction,
    clinicbench_gad,
    clinicbench_hoc,
    clinicbench_hospitalization_summarization,
    clinicbench_iu_xray,
    clinicbench_medmcqa,
    clinicbench_medqa,
    clinicbench_mimic_cxr,
    clinicbench_mmlu_medicine,
    clinicbench_ncbi_disease,
    clinicbench_patient_education,
    clinicbench_pharmacology_qa,
    clinicbench_pubmedqa,
    clinicbench_referral_qa,
    clinicbench_treatment_recommendation,
)
from inspect_clinical.tasks.icu import (
    icu_decompensation,
    icu_length_of_stay,
    icu_mortality,
    icu_phenotyping,
)
from inspect_clinical.tasks.repsum import mimic_repsum
from inspect_clinical.tasks.repsum_perplexity import mimic_repsum_perplexity

# The tasks, which the package exports too.
__all__ = [
    "clinicbench_bc5_disease",
    "clinicbench_ddi",
    "clinicbench_drug_interaction",
    "clinicbench_gad",
    "clinicbench_hoc",
    "clinicbench_hospitalization_summarization",
    "clinicbench_iu_xray",
    "clinicbench_medmcqa",
    "clinicbench_medqa",
    "clinicbench_mimic_cxr",
    "clinicbench_mmlu_medicine",
    "clinicbench_ncbi_disease",
    "clinicbench_patient_education",
    "clinicbench_pharmacology_qa",
    "clinicbench_pubmedqa",
    "clinicbench_referral_qa",
    "clinicbench_treatment_recommendation",
    "icu_decompensation",
    "icu_length_of_stay",
    "icu_mortality",
    "icu_phenotyping",
    "mimic_repsum",
    "mimic_repsum_perplexity",
]
