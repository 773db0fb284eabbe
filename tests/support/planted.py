"""Errors and faithful rewordings planted in real impressions.

Nothing here uses the reader. Cases are chosen by the MeSH codes and by this file's own patterns.
"""

import random
import re
from dataclasses import dataclass

# What shows that a text speaks of a finding, or of something close enough to stand for it.
NEAR = {
    "cardiomegaly": r"cardiomegaly|heart|cardiac|cardiomediastinal",
    "pleural effusion": r"effusion|fluid|hydropneumo|hemo",
    "pneumothorax": r"pneumothora|pleural air",
    "edema": r"edema|failure|chf|congestion|overload|vascula|venous",
    "atelectasis": r"atelecta|collapse|volume loss",
    "pneumonia": r"pneumonia|infect",
    "consolidation": r"consolidat|opaci|infiltrat|air ?space|pneumonia|infect",
    "lung opacity": r"opaci|infiltrat|air ?space|consolidat|pneumonia|infect|atelecta|scar|fibro"
    r"|nodul|mass|edema|granulom|densit|marking|interstitial",
    "lung lesion": r"nodul|mass|lesion|tumor",
    "fracture": r"fracture|broken",
    "hiatal hernia": r"hernia",
    "emphysema": r"emphysema|copd|obstructive|hyper(?:inflat|expan)",
    "granuloma": r"granulom|calcifi",
    "scarring": r"scar|fibro",
}
# The plain word for each.
WORD = {
    **{name: name for name in NEAR},
    "pleural effusion": "effusion",
    "lung opacity": "opacit",
    "lung lesion": "nodule",
    "scarring": "scar",
}
ASSERTED = {
    "cardiomegaly": ["Mild cardiomegaly.", "The heart is enlarged."],
    "pleural effusion": ["Small left pleural effusion.", "There are bilateral effusions."],
    "pneumothorax": ["Right apical pneumothorax.", "A small pneumothorax is present."],
    "edema": ["Moderate pulmonary edema.", "Findings of interstitial edema."],
    "atelectasis": ["Bibasilar atelectasis.", "There is left lower lobe atelectasis."],
    "pneumonia": ["Right lower lobe pneumonia.", "Findings are concerning for pneumonia."],
    "consolidation": ["Left lower lobe consolidation.", "There is focal consolidation."],
    "lung opacity": ["Patchy right basilar opacity.", "New opacities in both lungs."],
    "lung lesion": ["A 1 cm right upper lobe nodule.", "Left lung mass."],
    "fracture": ["Acute left rib fracture.", "The right clavicle is fractured."],
    "hiatal hernia": ["Large hiatal hernia.", "A hiatal hernia is noted."],
    "emphysema": ["Severe emphysema.", "Changes of COPD."],
    "granuloma": ["Calcified granuloma on the left.", "Scattered granulomas."],
    "scarring": ["Biapical scarring.", "Scar at the left base."],
}
DENIED = ["No {}.", "There is no evidence of {}.", "{} is not seen.", "Negative for {}."]
SYNONYMS = [
    (r"\bcardiomegaly", "enlargement of the heart"),
    (r"\bpleural effusions?", "pleural fluid"),
    (r"\bair ?space disease", "opacity"),
    (r"\bair ?space disease", "consolidation"),
    (r"\binfiltrates?", "airspace disease"),
    (r"\bopacit(?:y|ies)", "opacification"),
    (r"\bedema", "oedema"),
    (r"\batelectasis", "atelectatic change"),
    (r"\bscarring", "fibrotic change"),
    (r"\bemphysema\b", "COPD"),
    (r"\bhyperexpanded", "overinflated"),
    (r"\bhiatal", "hiatus"),
    (r"\blow lung volumes", "hypoinflated lungs"),
    (r"\bbibasilar", "bilateral lower lobe"),
    (r"\bright lower lobe", "RLL"),
    (r"\bleft lower lobe", "LLL"),
    (r"\bmild\b", "slight"),
    (r"\b(?:may|could) represent", "possibly due to"),
    (r"\bconsistent with", "in keeping with"),
    (r"\bno evidence of", "negative for"),
    (r"\bwithout\b(?! evidence)", "with no"),
    (r"\bstable", "unchanged"),
]
_NEGATIVE = re.compile(
    r"\b(?:no|not|without|negative|resol\w+|clear\w*|if|history|exclude)\b", re.I
)
_SIDE = re.compile(r"\b(?:left|right)\b", re.I)
_NO_SIDE = ("cardiomegaly", "hiatal hernia")


@dataclass(frozen=True)
class Case:
    reply: str
    reference: str
    source: str
    error: tuple | None  # Its kind, and the finding's name.


def cases(reports, seed=0):
    """Under each plant's name, a case for every report that allows one."""
    rng = random.Random(seed)
    plants = (dropped, added, denied, asserted, swapped, reworded)
    usable = [report for report in reports if report.impression.strip()]
    return {
        plant.__name__: [
            Case(made[0], report.impression, report.findings, made[1])
            for report in usable
            if (made := plant(report, _sentences(report.impression), rng))
        ]
        for plant in plants
    }


def dropped(report, sentences, rng):
    if choices := _stated(report, sentences):
        name, at = rng.choice(choices)
        return " ".join(sentences[:at] + sentences[at + 1 :]), ("missed", name)
    return None


def added(report, sentences, rng):
    unsaid = [x for x in NEAR if x not in report.codes and not _has(NEAR[x], report.impression)]
    # The findings may deny it, but only in a sentence that begins by doing so.
    others = [x for x in _sentences(report.findings) if not _has(r"^(there (is|are) )?no ", x)]
    if choices := [name for name in unsaid if not _has(NEAR[name], " ".join(others))]:
        name, at = rng.choice(choices), rng.randint(0, len(sentences))
        reply = [*sentences[:at], rng.choice(ASSERTED[name]), *sentences[at:]]
        return " ".join(reply), ("invented", name)
    return None


def denied(report, sentences, rng):
    if choices := _stated(report, sentences):
        name, at = rng.choice(choices)
        word = {"lung opacity": "opacity", "lung lesion": "nodule"}.get(name, name)
        reply = [*sentences[:at], rng.choice(DENIED).format(word), *sentences[at + 1 :]]
        return " ".join(reply), ("contradicted", name)
    return None


def asserted(report, sentences, rng):
    """Take the "no" from a sentence such as "No evidence of pneumonia"."""
    no = r"^(?:there (?:is|are) )?(?:no|negative for) (?:(?:\w+ )?evidence (?:of|for) )?"
    choices = [
        (name, at)
        for name, at in _only_mentions(sentences)
        if name not in report.codes and _has(no + rf"(?:\w+,? ){{0,5}}{WORD[name]}", sentences[at])
        if not _has("change|increase|XXXX|, no ", sentences[at])
    ]
    if choices:
        name, at = rng.choice(choices)
        sentence = re.sub(no, "There is ", sentences[at], flags=re.I)
        return " ".join([*sentences[:at], sentence, *sentences[at + 1 :]]), ("contradicted", name)
    return None


def swapped(report, sentences, rng):
    choices = [
        (name, at)
        for name, at in _stated(report, sentences)
        if name not in _NO_SIDE and report.side(name) in ("left", "right")
        if [side.lower() for side in _SIDE.findall(sentences[at])] == [report.side(name)]
    ]
    if choices:
        name, at = rng.choice(choices)
        sentence = _SIDE.sub("left" if report.side(name) == "right" else "right", sentences[at])
        return " ".join([*sentences[:at], sentence, *sentences[at + 1 :]]), ("wrong_side", name)
    return None


def reworded(report, sentences, rng):
    """Other words and another layout, for an impression that names one of its coded findings."""
    if not any(_has(WORD[name], report.impression) for name in report.codes if name in WORD):
        return None
    for old, new in rng.sample(SYNONYMS, len(SYNONYMS)):
        sentences = [re.sub(old, new, sentence, flags=re.I) for sentence in sentences]
    layouts = [
        " ".join(sentences).upper(),
        "**Impression:**\n" + "\n".join(f"- {x.rstrip('.')}" for x in sentences),
        "Here is the summary:\n\n" + "\n".join(f"{n}. {x}" for n, x in enumerate(sentences, 1)),
        "; ".join(x.rstrip(".") for x in sentences),
        " ".join(reversed(sentences)),
    ]
    return rng.choice(layouts), None


def _sentences(text):
    parts = re.split(r"(?<=\.)\s+", text.strip())
    return [x.rstrip(".") + "." for x in parts if re.search("[A-Za-z]", x)]


def _has(pattern, text):
    return bool(re.search(pattern, text, re.I))


def _only_mentions(sentences):
    """Each finding that just one sentence speaks of, and that sentence's place."""
    for name, near in NEAR.items():
        places = [at for at, sentence in enumerate(sentences) if _has(near, sentence)]
        if len(places) == 1 and _has(WORD[name], sentences[places[0]]):
            yield name, places[0]


def _stated(report, sentences):
    """Those of them that are coded, with no negative word before them."""
    return [
        (name, at)
        for name, at in _only_mentions(sentences)
        if name in report.codes
        if not _NEGATIVE.search(re.split(WORD[name], sentences[at], flags=re.I)[0])
    ]
