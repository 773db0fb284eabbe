"""`TokenRisk`: a risk that is read from the probabilities of Yes and No, and is never stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from inspect_clinical.data.items import Item
from inspect_clinical.replies.status import Reading
from inspect_clinical.replies.yes_no import ONE_WORD, offer_in, read_offer
from inspect_clinical.scorers.answer import Answer, Case
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.scorers.rows import Mark, Row

RISK, TOKENS = "risk", "tokens"
"""The setting, which each sample's metadata has too, and its value."""
MASS = "yes_no_mass"
"""The statistic of how likely the reply was to be either word."""
# The longest list that OpenAI gives. Every provider is asked alike, so that arms can be compared.
LISTED = 20
# One word, and room for the marks that some models put before it.
CAP = 5

_LITTLE_MASS = 0.1


@dataclass(frozen=True, kw_only=True)
class TokenRisk(Probability):
    """It is measured as any probability is. Baselines and predictions still state theirs."""

    @classmethod
    def like(cls, stated: Answer) -> Self:
        """With the options of a stated risk."""
        return cls(**{x.name: getattr(stated, x.name) for x in fields(cls)})

    def instruction(self) -> str:
        return "Reply with one word: Yes or No."

    def context(self, item: Item) -> dict[str, Any]:
        return {RISK: TOKENS}

    def example(self, target: Any) -> str:
        return "Yes" if float(target) else "No"

    def own_part(self, case: Case) -> Case:
        if case.reply.by_baseline:
            return super().own_part(case)
        # Once a word has come, the cap has cost nothing.
        capped = case.reply.capped and offer_in(case.reply.steps).word is None
        return replace(case, reply=replace(case.reply, capped=capped))

    def reading(self, case: Case) -> Reading[Any]:
        if case.reply.by_baseline:
            return super().reading(case)
        return read_offer(offer_in(case.reply.steps))

    def grade(self, answer: Any, case: Case) -> Mark:
        mark = super().grade(answer, case)
        if case.reply.steps:
            offer = offer_in(case.reply.steps)
            mark.stats[MASS] = offer.yes + offer.no
            mark.notes.append(f"Yes had a probability of {offer.yes:.3g}, and No {offer.no:.3g}.")
        return mark

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        found = super().cautions(rows)
        if one := sum(row.rule == ONE_WORD for row in rows):
            found.append(
                f"listed only one of Yes and No in {one:,} of {len(rows):,} replies, whose risk "
                "is therefore 0 or 1"
            )
        if low := sum(row.answered and row.stats.get(MASS, 1) < _LITTLE_MASS for row in rows):
            found.append(
                f"gave Yes and No under {_LITTLE_MASS:.0%} together in {low:,} of {len(rows):,} "
                "replies, so it did not take those for yes-or-no questions"
            )
        return found

    def rules(self) -> dict[str, Any]:
        """Those of a stated risk, so that the two are arms of one comparison."""
        return super().rules() | {"kind": Probability.__name__}


def asks_tokens(settings: Mapping[str, Any]) -> bool:
    """Whether a run's settings, or a sample's metadata, are those of `risk=tokens`."""
    return settings.get(RISK) == TOKENS
