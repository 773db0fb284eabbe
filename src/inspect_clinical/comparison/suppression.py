"""Which counts of restricted data to withhold, so that no small one is left to subtraction.

A cell of a few patients is withheld, and then so are others, the smallest first, until no sum or
difference of what is shown gives it back. The two sorts must look alike to a reader.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.scorers.rows import Row, count, count_clusters

SMALLEST_GROUP = 11
HIDDEN = "*"
HIDDEN_NOTE = (
    f"{HIDDEN} is withheld: it is under {SMALLEST_GROUP} patients, or would give such a count away."
)

K = TypeVar("K", bound=Hashable)
Key = tuple[str, str | None]
"""A kind of group and a group's name. None is the rows that have no group of that kind."""
Mask = NDArray[np.bool_]

_ROUNDING = 1e-6


def is_small(rows: Iterable[Row]) -> bool:
    """Whether they are of a few patients. None at all singles out nobody."""
    return 0 < count_clusters(rows) < SMALLEST_GROUP


def withheld_cells(cells: Mapping[K, Sequence[Row]], already: Collection[K] = ()) -> set[K]:
    """Those to withhold of some cells whose total is known, with those that are `already`."""
    hidden = {*already, *(key for key, rows in cells.items() if is_small(rows))}
    pool = [rows for key, rows in cells.items() if rows and key in hidden]
    spare = (key for key, rows in cells.items() if rows and key not in hidden)
    for key in sorted(spare, key=lambda key: len(cells[key])):
        alone = len(pool) == 1 and is_small(pool[0])
        if not alone and not is_small(row for rows in pool for row in rows):
            break
        hidden.add(key)
        pool.append(cells[key])
    return hidden


def total_gives_away(cells: Collection[Sequence[Row]]) -> bool:
    """Whether withholding all these is not enough: there is only one, or each must be 1."""
    filled = [rows for rows in cells if rows]
    total = len({(row.id, row.epoch) for rows in filled for row in rows})
    return any(map(is_small, filled)) and (len(filled) == 1 or total <= len(filled))


def widest(arms: Sequence[Sequence[Row]]) -> int:
    """The index of the arm with the most samples."""
    return max(range(len(arms)), key=lambda index: count(arms[index]))


def alike_in_all_arms(
    arms: Sequence[Sequence[Row]], withhold: Callable[[int, set[K]], set[K]]
) -> list[set[K] | None]:
    """What each arm withholds, given `withhold(arm's index, what is already withheld)`.

    The `widest` arm decides, since one arm's count would fill another's gap. An arm on other
    samples that would have to withhold more shows nothing, and gets None.
    """
    hidden = withhold(first := widest(arms), set())
    samples = [frozenset(row.id for row in rows) for rows in arms]
    return [
        hidden if ids == samples[first] or withhold(index, hidden) == hidden else None
        for index, ids in enumerate(samples)
    ]


class Crossing:
    """Rows by every kind of group at once, since one may lie in another, as wards in sites.

    A set of rows is a mask over the combinations of groups that occur. Its size, cases or mean can
    be had by subtraction if that mask is a linear combination of the masks that are shown.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        kinds = sorted({kind for row in rows for kind in row.groups})
        combinations: dict[tuple[str | None, ...], list[Row]] = {}
        for row in rows:
            combinations.setdefault(tuple(map(row.groups.get, kinds)), []).append(row)
        self._cells = list(combinations.values())
        self._everyone = np.ones(len(self._cells), dtype=bool)
        self._masks: dict[Key, Mask] = {}
        for index, names in enumerate(combinations):
            for key in zip(kinds, names, strict=True):
                if key not in self._masks:
                    self._masks[key] = ~self._everyone
                self._masks[key][index] = True
        self.members = {key: self._rows(mask) for key, mask in self._masks.items()}

    def withheld_groups(self, already: set[Key], telling: Callable[[list[Row]], bool]) -> set[Key]:
        """The groups to withhold, name and all.

        Args:
            already: Those that are withheld anyway.
            telling: Whether some rows' joint figure gives away each one's.
        """
        small = {key for key, rows in self.members.items() if is_small(rows)}
        return self._protect(small, already, [], lambda rows: is_small(rows) or telling(rows))

    def withheld_cases(self, withheld: set[Key]) -> set[Key]:
        """For a risk, the groups whose number of cases to withhold, beside those `withheld`."""

        def outcomes(rows: list[Row]) -> list[list[Row]]:
            return [[row for row in rows if row.stats["label"] == label] for label in (0, 1)]

        def thin(rows: list[Row]) -> bool:
            return any(count_clusters(part) < SMALLEST_GROUP for part in outcomes(rows))

        parts = {key: outcomes(rows) for key, rows in self.members.items()}
        small = {key for key in parts if any(map(is_small, parts[key]))}
        # A group of one outcome is no cover, since its AUROC is seen to be undefined.
        plain = [x for x in parts if not all(parts[x]) and x not in withheld and x[1] is not None]
        return self._protect(small - {*plain}, withheld, plain, thin)

    def _protect(
        self, small: set[Key], already: set[Key], known: list[Key], unsafe: Callable[..., bool]
    ) -> set[Key]:
        hidden = small | already
        while small:
            shown = [key for key in self._masks if key not in hidden and key[1] is not None]
            spare = [key for key in shown if key not in known]
            if not spare or not (cover := self._cover(small, shown, spare, unsafe)):
                break
            hidden.add(cover)
        return hidden

    def _cover(
        self, small: set[Key], shown: list[Key], spare: list[Key], unsafe: Callable[..., bool]
    ) -> Key | None:
        """The next group to withhold, or None if nothing more is given away."""
        wholes = np.array([*(self._masks[key] for key in shown), self._everyone])
        inverse = np.linalg.pinv(wholes.astype(float), rcond=_ROUNDING)
        # A group that the others do not add up to is the one whose loss surely spoils the sum.
        needed = np.einsum("gc,cg->g", wholes, inverse) > 1 - _ROUNDING
        for kind in sorted({kind for kind, _ in small}):
            secrets = [mask for x, mask in self._masks.items() if x in small and x[0] == kind]
            rest = ~wholes[:-1][[key[0] == kind for key in shown]].any(axis=0)
            # What is left of each whole once this kind's shown groups are taken from it.
            left = wholes & rest
            masks = np.array([*secrets, *left[(left & np.any(secrets, axis=0)).any(axis=1)]])
            weights = masks @ inverse
            for index in np.flatnonzero(np.abs(weights @ wholes - masks).max(axis=1) < _ROUNDING):
                if index >= len(secrets) and not unsafe(self._rows(masks[index])):
                    continue
                costs = {
                    key: (not needed[place], key[0] != kind, len(self.members[key]))
                    for place, key in enumerate(shown)
                    if abs(weights[index, place]) > _ROUNDING and key in spare
                }
                if costs:
                    return min(costs, key=costs.__getitem__)
        return None

    def _rows(self, mask: Mask) -> list[Row]:
        return [row for index in np.flatnonzero(mask) for row in self._cells[index]]
