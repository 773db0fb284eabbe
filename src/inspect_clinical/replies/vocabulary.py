"""Closed sets of labels."""

from collections.abc import Mapping, Sequence


class Vocabulary:
    """Labels, each with the other names it goes by."""

    def __init__(self, aliases: Mapping[str, Sequence[str]]) -> None:
        self.labels = tuple(aliases)


YES_NO = Vocabulary({"yes": (), "no": ()})
YES_NO_MAYBE = Vocabulary({"yes": (), "no": (), "maybe": ()})
INTERACTIONS = Vocabulary(
    dict.fromkeys(["DDI-mechanism", "DDI-effect", "DDI-advise", "DDI-int", "DDI-false"], ())
)
HALLMARKS = Vocabulary(
    dict.fromkeys(
        [
            "sustaining proliferative signaling",
            "evading growth suppressors",
            "resisting cell death",
            "enabling replicative immortality",
            "inducing angiogenesis",
            "activating invasion and metastasis",
            "genomic instability and mutation",
            "tumor promoting inflammation",
            "cellular energetics",
            "avoiding immune destruction",
        ],
        (),
    )
)
