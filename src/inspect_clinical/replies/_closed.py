"""The ways of picking one from a closed set, which choices and labels share."""

from inspect_clinical.replies._claims import ALONE, ANSWER_IS, LAST_SENTENCE, Cue, Cues
from inspect_clinical.replies._phrases import pattern

_PRAISE = r"""(?:correct|right|best|better|answer|most (?:\w{1,15})|(?:\w{1,15} ){1,2}of choice
    |preferred
    |appropriate|only (?:\w{1,12} )?(?:one|option|choice)|my (?:answer|choice|pick))\b"""
_IS_PRAISED = rf"""(?:is|are|would be|seems(?: to be| like)?|appears to be|remains)
    (?: \w{{1,10}}ly| therefore| indeed)?(?: the)? {_PRAISE}|(?:fits|matches) best|best (?:fits
      |explains)"""

ENDS = pattern(rf"""\Z| ?[^\w\s'-]|'(?!\w)| ?-(?!\w)
    | (?:because|since|as|due to|given (?:the|that|his|her|its)|based on|which|and|or|vs|versus|but
      |here|in this|for this|then|with\Z|{_IS_PRAISED})(?!\w)| \Z""")
"""What may follow an answer, as opposed to words that make it part of another phrase."""

_VERDICT = pattern(rf"""[ "')\],]{{0,3}}(?:\([^()]{{1,80}}\) ?)?(?:{_IS_PRAISED})
    |[^\n]{{0,120}}?(?:[-:(.\u2013\u2014] ?(?:this is (?:the )?)?correct(?: answer
      | choice)?(?: ?[^\w\s?]|\Z)
    |[✅✓✔])""")
_REJECTED = r"""[^\n.]{0,60}\?|\W{0,4}(?:(?:this |it )?(?:is|are|would be|seems) )?
    (?:incorrect|wrong|unlikely|less likely|tempting|ruled out|[❌✗✘])|\W{0,2} (?:is|are
      |would) ?n[o']t
    |,? I (?:do not|don't|cannot|can't) (?:know|tell|say|determine|answer)"""
_STOPS = pattern(r"""[ "')\]]{0,3}(?:\Z|[.!;:,(\u2013\u2014-]|(?:because|since|as|due|given
    |which)\b)
    (?![^\n.]{0,60}\?)""")

_EXPLICIT = pattern(rf"""{ANSWER_IS}|^ans\b\.?|^correct:
    |(?:^[- |]{{0,9}}|\b(?:correct|best|final|right|my|selected|chosen|predicted) )
      (?:option|choice|letter|label|class|classification|category|selection|decision|verdict
      |prediction|(?:interaction |relation )?type|relation|response|final)(?: ?[:=|]| is\b)""")
_PREFERS = pattern(r"""\b(?:
    (?:I|we)(?:'d|'ll|'m| am| would| will| must)?(?: \w{1,10}ly| have to)?
      (?: (?:choose|chose|pick|select|say|answer|guess|recommend|vote|go(?:ing)? (?:with|for)
      |opt for|lean(?:ing)? towards?|(?:think|believe) it(?:'s| is)))
    |(?:classif|categori[sz]|label)\w{0,4}(?: (?:it|this)(?: \w{1,12})?)? as|falls under
    |(?:this|it|sentence) (?:best )?fits|(?:study|authors) concluded?
    |(?:best )?guess(?: is| would be|:)|leav(?:es|ing)(?: us with| only)?|left with
    |(?:conclusion|result|solution):|it(?:'s| is| must be| should be| has to be)(?= [^\n]{1,12}$)
    )(?![\w'])""")
_CONCLUDES = pattern(r"""\b(?:so|therefore|thus|hence|overall|in short|in summary|on balance
    |based on [^,.\n]{1,60}(?=,))\b[,:]?""")
_CLAUSE = pattern(
    r"^|(?<=\w\w)[.;,!] |(?<=\b[A-Z])[;,] |\b(?:but|so|thus|therefore|only|that|think)\b,?"
)
_LINK = r"\b(?:is|are|be|was|with|by)\b:?"
_SINGLES_OUT = pattern(rf"""\b(?:most|best|correct|likely|diagnosis|of choice|next step
    |first-line)\b
    (?:(?!{_LINK})[^.?\n]){{0,160}}(?:{_LINK}(?: \w{{1,10}}ed (?:by|with)| to)?|:)""")
_STILL_SINGLES_OUT = pattern(r"""\b(?:most|best)\b[^.?\n]{0,160}\b(?:is|are|would be)\b:?(?: to\b)?
    |\b(?:is|are) at (?:the )?(?:greatest|highest) risk (?:for|of|from)\b(?: developing)?
    |\b(?:to|with|is|matches) (?=option |choice )|(?=\((?:option|choice|answer) )""")
_ONLY_SENTENCE = pattern(r"""\A(?![^\n]{0,400}?(?:\w\w[.!?] |\n)\s{0,2}\S)[^\n]{0,200}?
    \b(?:is|are|has|be|receive|describes|states|indicates|suggests|causes|it's)\b""")
_SENTENCE_ENDS = pattern(r"[^\w?]*\Z|,? (?:because|since|as|which)\b| \([^()]*\)\.?\Z")


def cues(*weakest: Cue, not_after_opening: str) -> Cues:
    """The shared cues, with what suits one kind of answer alone.

    Args:
        weakest: Further cues for the weakest tier.
        not_after_opening: What shows that a reply's first words are its subject, not its answer.
    """
    return Cues(
        explicit=[Cue(_EXPLICIT)],
        opening=Cue(pattern(r"\A"), pattern(f"(?!{_REJECTED}|{not_after_opening})")),
        tiers=[
            [Cue(_PREFERS, _STOPS), Cue(_CLAUSE, _VERDICT), Cue(_CONCLUDES, ALONE), LAST_SENTENCE],
            [Cue(_SINGLES_OUT, _STOPS), Cue(_STILL_SINGLES_OUT, _STOPS)],
            [Cue(_ONLY_SENTENCE, _SENTENCE_ENDS), Cue(pattern(r"\n"), ALONE), *weakest],
        ],
    )
