"""Whether two texts that share a finding disagree on its side or its grade."""

from inspect_clinical.findings.claims import Reading
from inspect_clinical.findings.phrases import Mention
from inspect_clinical.findings.reader import grades_of, highest, side_name, sides_of
from inspect_clinical.findings.vocabulary import vocabulary


def wrong_side(
    name: str, found: list[Mention], said: Reading, wanted: Reading, given: Reading
) -> str:
    """How the sides differ, as "left, not right", or nothing if they do not.

    `found` are the claims by which the reply `said` has a finding of the reference `wanted`.
    """
    claims, grounds = wanted.claims[name], _stated(given.claims.get(name, []))
    ours, allowed = sides_of(_stated(found)), sides_of(grounds)
    # "Right PICC and a pacemaker" says nothing of the pacemaker's side.
    unsided = {x.kinds for x in found} - {x.kinds for x in _stated(found)}
    needed = sides_of(x for x in _stated(claims) if x.kinds not in unsided)
    if needed and ours:
        covered = ours | sides_of(said.rewordings(name, wanted))
        allowed |= sides_of(claims)
        allowed |= sides_of(wanted.rewordings(name, said)) if name in said.claims else set()
        is_wrong = ours.isdisjoint(needed) or not needed <= covered or not ours <= allowed
    elif _stated(claims):
        return ""
    else:
        # A guess at the reply's side counts only against the like guess at the reference's.
        ours = ours or (sides_of(found) if sides_of(claims) else set())
        needed = allowed or sides_of(claims)
        # Of two separate findings in the source, the reference may mean either.
        is_wrong = bool(ours and needed) and ours not in [
            needed,
            *(x.sides for x in [*grounds, *claims]),
        ]
    return f"{side_name(ours)}, not {side_name(needed)}" if is_wrong else ""


def wrong_severity(name: str, found: list[Mention], wanted: Reading, given: Reading) -> str:
    """How the grades differ, overall or on one side. A range agrees with either of its ends."""
    if not _is_on_one_scale(name, found[0].name, wanted):
        return ""
    claims = wanted.claims[name]
    graded = claims if grades_of(claims) else given.claims.get(name, [])
    views = {"": (grades_of(found), grades_of(graded))}
    for side in ("left", "right"):
        views[f" on the {side}"] = (_grades_on(side, found), _grades_on(side, graded))
    for place, (ours, theirs) in views.items():
        if ours and theirs and ours.isdisjoint(theirs):
            return f"{highest(ours)}, not {highest(theirs)}{place}"
    return ""


def _stated(group: list[Mention]) -> list[Mention]:
    return [mention for mention in group if mention.sides and not mention.is_side_guessed]


def _is_on_one_scale(name: str, other: str, wanted: Reading) -> bool:
    """Congestion is a degree of edema, but mild scarring may be a large opacity."""
    implied_by = vocabulary().implied_by
    is_degree = other in implied_by[name] or name in implied_by.get(other, ())
    return name == other or (is_degree and other not in wanted.claims)


def _grades_on(side: str, group: list[Mention]) -> set[str]:
    return {grade for mention in group for where, grade in mention.graded_sides if where == side}
