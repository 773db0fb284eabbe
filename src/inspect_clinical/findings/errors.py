"""A summary's errors: its findings against the reference's, and the source's."""

from dataclasses import dataclass

from inspect_clinical.findings.mentions import ABSENT
from inspect_clinical.findings.reader import read_findings
from inspect_clinical.findings.scope import is_english_chest_report as is_english_chest_report
from inspect_clinical.findings.vocabulary import vocabulary

KINDS = ("missed", "invented", "contradicted", "wrong_side", "wrong_severity")


@dataclass(frozen=True)
class Error:
    """One error. `text` describes it in the vocabulary's words, never in the patient's."""

    kind: str
    name: str
    text: str


@dataclass(frozen=True)
class Check:
    """A reply's findings against the reference's."""

    reference: tuple[str, ...]
    reply: tuple[str, ...]
    matched: int
    errors: tuple[Error, ...]
    unstated: int
    called_normal: bool | None

    @property
    def score(self) -> float:
        """Matched over matched plus errors, or 1 where both are zero."""
        total = self.matched + len(self.errors)
        return self.matched / total if total else 1.0


def compare(reply: str, reference: str, source: str) -> Check:
    """Name a reply's errors. `source` is the text that it summarises."""
    said, wanted, given = (
        {x.name: x for x in read_findings(y)} for y in (reply, reference, source)
    )
    has, needs, had = ([n for n in x if x[n].status != ABSENT] for x in (said, wanted, given))
    errors = []
    for name in wanted | said:
        if name in has and name in needs:
            for kind, key in (("wrong_side", "side"), ("wrong_severity", "severity")):
                ours, theirs = getattr(said[name], key), getattr(wanted[name], key)
                if ours and theirs and ours != theirs:
                    errors.append(Error(kind, name, f"{name} ({ours}, not {theirs})"))
        elif name in said and name in wanted:
            if name in has or name in needs:
                errors.append(Error("contradicted", name, name))
        elif name in needs:
            side = wanted[name].side
            errors.append(Error("missed", name, f"{side} {name}" if side else name))
        elif name in said and (name in has) != (name in had):
            errors.append(Error("invented" if name in has else "contradicted", name, name))
    abnormal = {name for name, entry in vocabulary().findings.items() if entry.is_abnormality}
    return Check(
        reference=tuple(needs),
        reply=tuple(has),
        matched=len(set(needs) & set(has)),
        errors=tuple(errors),
        unstated=sum(x.kind == "missed" and x.name not in had for x in errors),
        called_normal=abnormal.isdisjoint(has) if abnormal.intersection(needs) else None,
    )
