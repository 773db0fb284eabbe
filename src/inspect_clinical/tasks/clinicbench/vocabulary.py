"""The labels of ClinicBench's datasets, with their other names."""

from inspect_clinical.replies.vocabulary import Vocabulary

_YES = ["true", "yep", "yeah", "affirmative", "associated"]
_NO = ["false", "nope", "probably not", "likely not", "definitely not", "absolutely not"]
_NO += ["not associated", "no association", "no interaction", "no known interaction"]
YES_NO = {"yes": _YES, "no": _NO}

YES_NO_MAYBE = Vocabulary({**YES_NO, "maybe": ("perhaps", "possibly", "inconclusive")})

_TEXT = r"(?:the|this) (?:given )?(?:sentence|text)"
_SAYS = r"(?:explicitly |clearly )?(?:report|describe|state|indicate|suggest|show)"
_LINK = r"(?:\w{1,12} )?association\b(?! (?:is|was)\b)"
ASSOCIATION = Vocabulary(
    YES_NO,
    {
        "no": rf"{_TEXT} (?:does(?: not|n't) {_SAYS} (?:an?|any)|{_SAYS}s no) {_LINK}",
        "yes": rf"{_TEXT} (?:does {_SAYS}|{_SAYS}s) an? (?!non|null|absent){_LINK}",
    },
)
"""Whether a sentence reports an association."""

_EFFICACY = r"the (?:therapeutic )?efficacy of [^.,]{1,60}?"
_FALLS = r"(?:decrease|reduce)[sd]?\b"
LOWER_EFFICACY = Vocabulary(
    YES_NO,
    {
        "no": rf"{_EFFICACY} (?:does|is|will)(?: not|n't) (?:be )?{_FALLS}",
        "yes": rf"{_EFFICACY} (?:(?:does|is|can be|will be|will) {_FALLS}|decreases\b)",
    },
)
"""Whether one drug lowers another's efficacy."""

_IS_CLASS = (
    r"(?:the|this) interaction\b[^.:]{0,200}? is (?:an? |(?:(?!not)\w{1,12} ){1,2}as (?:an? )?)?\W?"
)

INTERACTIONS = Vocabulary(
    {
        "DDI-mechanism": ("mechanism", "pharmacokinetic", "pharmacokinetic mechanism"),
        "DDI-effect": ("effect", "pharmacodynamic", "pharmacodynamic effect", "clinical effect"),
        "DDI-advise": ("advise", "advice", "DDI-advice", "recommendation"),
        "DDI-int": ("int", "DDI-interaction", "unspecified interaction"),
        "DDI-false": ("false", "none", "no", "no interaction", "DDI-none", "no DDI", "no relation"),
    },
    {
        f"DDI-{name}": rf"{_IS_CLASS}DDI-{name}\b"
        for name in ("mechanism", "effect", "advise", "int", "false")
    },
)
"""The five classes of the DDI corpus."""

HALLMARKS = Vocabulary(
    {
        "sustaining proliferative signaling": (
            "sustained proliferative signaling",
            "proliferative signaling",
            "sustaining proliferative signals",
            "sustained proliferative signals",
            "proliferative signals",
            "sustaining proliferation",
            "sustained proliferation",
        ),
        "evading growth suppressors": (
            "evasion of growth suppressors",
            "evading growth suppression",
            "growth suppressors",
        ),
        "resisting cell death": (
            "resistance to cell death",
            "cell death resistance",
            "resisting apoptosis",
            "evading apoptosis",
        ),
        "enabling replicative immortality": ("replicative immortality",),
        "inducing angiogenesis": (
            "induction of angiogenesis",
            "inducing or accessing vasculature",
            "angiogenesis",
        ),
        "activating invasion and metastasis": (
            "activation of invasion and metastasis",
            "invasion and metastasis",
            "metastasis",
        ),
        "genomic instability and mutation": (
            "genome instability and mutation",
            "genomic instability",
            "genome instability",
        ),
        "tumor promoting inflammation": ("inflammation",),
        "cellular energetics": (
            "deregulating cellular energetics",
            "deregulated cellular energetics",
            "dysregulated cellular energetics",
            "reprogramming cellular energetics",
            "reprogramming energy metabolism",
            "deregulating cellular metabolism",
        ),
        "avoiding immune destruction": ("evading immune destruction", "immune evasion"),
    }
)
"""The ten hallmarks of cancer, as the HoC corpus spells them."""
