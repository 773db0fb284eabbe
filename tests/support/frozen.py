"""What each task asks and measures, in a form that can be kept and compared.

`fixtures/frozen/` holds what release b5fc67a gave. Records appear there only as checksums.
"""

import csv
import hashlib
import json
import math
import re

from click.testing import CliRunner

import inspect_clinical
from inspect_clinical.cli import main
from inspect_clinical.solvers.render import prompt_of
from support.runs import LEXICAL, figures, output, run, scripted

ICU = ("mortality", "decompensation", "length_of_stay", "phenotyping")
SUMMARIES = ("mimic_cxr", "iu_xray", "hospitalization_summarization", "patient_education")
OPEN = [
    "medqa",
    "medmcqa",
    "mmlu_medicine",
    "pubmedqa",
    "treatment_recommendation",
    "iu_xray",
    "bc5_disease",
    "ncbi_disease",
    "ddi",
    "gad",
    "hoc",
    "pharmacology_qa",
    "drug_interaction",
]
# The figures and statistics that the release did not have.
ADDED = re.compile(
    "prompt_cut|fallback|unwrapped|finding_|any_error|missed|invented|contradicted|wrong_s|"
    "called_normal|re(ference|ply)_findings|chest|calibration_(slope|intercept)"
)
CLINICBENCH = list(dict.fromkeys([*OPEN, "referral_qa", *SUMMARIES]))


def cases(real):
    """Each case's task, arguments, and whether models answer it too."""
    reports, cohort = ("iu_xray", "mimic_iii_demo") if real else ("sample", "sample")
    repsum = {"data": reports, "metrics": LEXICAL}
    yield "mimic_repsum", repsum, True
    yield "mimic_repsum", {**repsum, "protocol": "clean", "shots": 2}, True
    yield "mimic_repsum", {**repsum, "shots": 3, "chat": False, "shard": "2/3"}, False
    yield "mimic_repsum", {**repsum, "shots": 3, "split": "validation", "seed": 7}, False
    for protocol in ("lm-eval", "clean"):
        yield "mimic_repsum_perplexity", {"data": reports, "protocol": protocol}, False
    for name in ICU:
        icu = {"data": cohort, "rows": 150 if real else 40}
        yield f"icu_{name}", icu, True
        yield f"icu_{name}", {**icu, "shots": 2, "format": "summary", "shard": "1/2"}, False
    yield "icu_decompensation", {"data": cohort, "rows": 40, "resample": "row"}, True
    if real:
        yield "icu_mortality", {"data": "challenge_2012", "rows": 300}, True
    for name in OPEN if real else CLINICBENCH:
        data, sure = {} if real else {"data": "sample"}, name not in SUMMARIES
        yield f"clinicbench_{name}", {**data, "confidence": sure and len(name) % 2 == 1}, True
        yield f"clinicbench_{name}", {**data, "shots": 3, "abstain": True}, False
    data = {} if real else {"data": "sample"}
    yield "clinicbench_medqa", {**data, "options": 4}, False
    yield "clinicbench_pubmedqa", {**data, "evidence": False, "shots": 1}, True
    yield "clinicbench_pharmacology_qa", {**data, "evidence": True}, False
    if real:
        yield "clinicbench_gad", {"split": "validation"}, False


def name_of(task, arguments):
    return " ".join([task, *(f"{k}={v}" for k, v in arguments.items() if k != "metrics")])


def checksum(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def asked(task, arguments):
    """Everything that is fixed before a call."""
    built = getattr(inspect_clinical, task)(**arguments)
    samples, metadata = list(built.dataset), built.metadata
    prompts = [[(m.role, m.text) for m in prompt_of(built.dataset, s)] for s in samples]
    return {
        "samples": len(samples),
        "ids": checksum([s.id for s in samples]),
        "prompts": checksum(prompts),
        "inputs": checksum([s.input if isinstance(s.input, str) else None for s in samples]),
        "targets": checksum([s.target for s in samples]),
        "metadata": checksum([_released(task, s.metadata) for s in samples]),
        "max_tokens": built.config.max_tokens,
        "fingerprint": metadata["data"]["fingerprint"],
        **{key: metadata.get(key) for key in ("settings", "total_samples", "excluded", "headline")},
    }


def measured(task, arguments, folder):
    """The figures of a fallible model and of two baselines, and the report on them."""
    built = getattr(inspect_clinical, task)(**arguments)
    targets = {prompt_of(built.dataset, s)[-1].text: s.target for s in list(built.dataset)[:60]}
    others = sorted(targets.values())
    second = "logistic" if task.startswith("icu_") else "nearest"
    models = {
        "scripted": scripted(lambda prompt: _reply(task, prompt, targets[prompt], others)),
        "constant": "baseline/constant",
        second: f"baseline/{second}",
    }
    found = {}
    for name, model in models.items():
        log = run(task, model, {"limit": 60, "log_dir": str(folder / "logs")}, **arguments)
        kept = {k: v for k, v in figures(log).items() if " undefined: " not in k}
        scores = [next(iter(s.scores.items())) for s in log.samples]
        found[name] = _rounded(kept) | {
            "scores": checksum(
                [
                    (key, s.answer, s.reason, s.metadata["status"], _rounded(s.metadata["stats"]))
                    for key, s in scores
                ]
            )
        }
    result = CliRunner().invoke(main, ["report", str(folder / "logs"), "--out", str(folder)])
    assert result.exit_code == 0, (result.output, result.exception)
    results = [
        row[1:7]
        for row in _rows(folder / "results.csv")
        if row[2] != "median_seconds" and not ADDED.match(row[2])
    ]
    found["results.csv"] = checksum(results)
    found["differences"] = differences(folder)
    return found


def differences(folder):
    """Each pair's difference, interval and size. The release's test of them has been replaced.

    They are cut to four digits, which hides most of what the processor does to a regression.
    """
    rows = [row for row in _rows(folder / "comparisons.csv") if not ADDED.match(row[1])]
    return checksum([[*row[1:4], *(x and f"{x:.4g}" for x in row[4:7]), row[9]] for row in rows])


def _released(task, metadata):
    """`mimic_repsum`'s samples have since gained their findings, to check a summary against."""
    return {k: v for k, v in metadata.items() if (task, k) != ("mimic_repsum", "source")}


def _reply(task, prompt, target, others):
    draw = int(checksum(prompt), 16)
    failures = {
        0: RuntimeError("down"),
        1: "I don't know.",
        2: "",
        3: output("No.", "content_filter"),
        4: output("Let me see, the", "max_tokens"),
    }
    if draw % 23 in failures:
        return failures[draw % 23]
    said, noise = others[draw % len(others)] if draw % 3 == 0 else target, draw % 997 / 2000
    if task == "icu_phenotyping":
        return "\n".join(f"{name}: {0.4 + noise}" for name in said) or "Shock: 0.1"
    if task == "icu_length_of_stay":
        return f"Remaining hours: {float(said) * (0.7 + noise):.1f}"
    if task.startswith("icu_"):
        return f"Probability: {0.3 * float(said) + noise:.4f}"
    if task == "mimic_repsum" or task.endswith(SUMMARIES):
        return ("**Impression:**\n\n" if draw % 7 == 0 else "") + said + " Left 3 cm." * (draw % 2)
    text = said if "\n" in said or "one per line" in prompt else f"Answer: {said}"
    return f"{text}\nConfidence: {draw % 101}%"


def _rows(path):
    with path.open(encoding="utf-8", newline="") as handle:
        return [[_cell(cell) for cell in row] for row in list(csv.reader(handle))[1:]]


def _cell(text):
    try:
        return _rounded(float(text))
    except ValueError:
        return text


def _rounded(value):
    """Nine digits, since the last ones depend on the processor."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items() if not ADDED.match(key)}
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{round(value, 12):z.9g}")
    return value
