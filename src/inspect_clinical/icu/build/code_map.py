"""A code map: which of a MEDS dataset's codes are its stays, diagnoses and variables."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl
import yaml

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data.decoding import open_text
from inspect_clinical.icu.build.clean import ANSWERS, CATEGORIES, Answers, Kind
from inspect_clinical.icu.terms import CLEAN_VARIABLES

MIMIC_IV_CODES = Path(__file__).with_name("mimic_iv_codes.yaml")

NEEDED = ("icu_admission", "icu_discharge", "hospital_admission", "hospital_discharge")
FACTS = (*NEEDED, "female", "male", "icd9", "icd10", "birth", "death")
READINGS = tuple(kind.name.lower() for kind in Kind if kind is not Kind.INTUBATED)
"""The keys of a map that take codes: the facts about a subject, and each `Kind` of reading."""

_STANDARD = {"birth": ["MEDS_BIRTH", "MEDS_BIRTH//*"], "death": ["MEDS_DEATH", "MEDS_DEATH//*"]}
_SETTINGS = ("star_is_unit", "stay_column", "answers")
_HINTS = {
    "icd9": "Such as DX//ICD9//*, where * is the diagnosis code.",
    "capillary_refill": "0 is normal, and 1 is delayed.",
    "diastolic_pressure": "Pressures are in mmHg.",
    "inspired_oxygen": "A fraction or a percentage, as is saturation.",
    "temperature": "Celsius or Fahrenheit.",
}


@dataclass(frozen=True)
class CodeMap:
    """A map, read and checked.

    Attributes:
        patterns: Each key's codes, in which `*` stands for any text.
        star_is_unit: Whether `*` in a stay's codes names its unit, so that transfers can be told.
        stay_column: A column of the dataset that names each stay, if it has one.
    """

    path: Path
    patterns: Mapping[str, Sequence[str]]
    star_is_unit: bool = False
    stay_column: str | None = None
    answers: Answers = field(default_factory=dict)

    @cached_property
    def _keys(self) -> list[str]:
        return [key for key, patterns in self.patterns.items() for _ in patterns]

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        """With two groups for each pattern: all of it, and its first star."""
        forms = []
        for pattern in (x for patterns in self.patterns.values() for x in patterns):
            first, *rest = map(re.escape, pattern.split("*"))
            forms.append(f"({first}(.*){'.*'.join(rest)})" if rest else f"({first}())")
        return re.compile("|".join(forms), re.DOTALL)

    @property
    def starts(self) -> str:
        """A regular expression for polars, which every code that has a meaning begins with."""
        heads = (x.partition("*")[0] for patterns in self.patterns.values() for x in patterns)
        return f"^(?:{'|'.join(map(pl.escape_regex, heads))})"

    def meaning(self, code: str) -> tuple[str, str] | None:
        """The first key that a code fits, and what the star stands for."""
        match = self._expression.fullmatch(code)
        if not match or not match.lastindex:
            return None
        return self._keys[match.lastindex // 2], match[match.lastindex + 1]


def read_code_map(path: Path) -> CodeMap:
    """A YAML file. All its values are read as text, so `No` and `007` stay as they are."""
    try:
        with open_text(path) as handle:
            root = yaml.compose(handle, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ClinicalError(
            f"{path}, line {mark.line + 1 if mark else 1}: this is not YAML. Put quotes around a "
            "code that begins with * or holds a comma, a colon, # or a bracket."
        ) from None
    entries = _entries(path, root, [*FACTS, *READINGS, *_SETTINGS])
    patterns = {key: _texts(path, x) for key, x in entries.items() if key not in _SETTINGS}
    patterns = _STANDARD | {key: codes for key, codes in patterns.items() if codes}
    if lacking := [key for key in NEEDED if key not in patterns]:
        raise ClinicalError(f"{path} gives no code for {listed(lacking)}. Fill in each.")
    if not patterns.keys() & READINGS:
        raise ClinicalError(f"{path} gives no code for any variable, such as heart_rate. Add some.")
    for key in ("icd9", "icd10"):
        if not all("*" in code for code in patterns.get(key, ())):
            raise _fault(path, entries[key], f"{key} needs a * where the diagnosis code stands.")
    owners: dict[str, str] = {}
    for key, code in ((key, code) for key, codes in patterns.items() for code in codes):
        if owners.setdefault(code, key) != key:
            raise _fault(
                path, entries[key], f"this code is given for {owners[code]} too. Keep one."
            )
    flag, column = (_texts(path, entries.get(key)) for key in _SETTINGS[:2])
    if (word := "".join(flag).lower()) not in ("", "true", "false"):
        raise _fault(path, entries["star_is_unit"], "star_is_unit is true or false.")
    answers = {**ANSWERS, **_answers(path, entries.get("answers"))}
    return CodeMap(path, patterns, word == "true", next(iter(column), None), answers)


def _fault(path: Path, node: yaml.Node | None, problem: str) -> ClinicalError:
    return ClinicalError(f"{path}, line {node.start_mark.line + 1 if node else 1}: {problem}")


def _entries(path: Path, node: yaml.Node | None, known: Sequence[str] = ()) -> dict[str, yaml.Node]:
    if node is None or node.value == "":
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _fault(path, node, "write this as lines of `key: value`.")
    found: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = str(key.value)
        if known and name not in known:
            nearest = difflib.get_close_matches(name.lower(), known, 1, 0)[0]
            raise _fault(path, key, f"there is no such key here. The nearest is {nearest}.")
        if found.setdefault(name, value) is not value:
            raise _fault(path, key, "this key is on an earlier line too. Keep one.")
    return found


def _texts(path: Path, node: yaml.Node | None) -> list[str]:
    members = node.value if isinstance(node, yaml.SequenceNode) else [node] if node else []
    if not all(isinstance(member, yaml.ScalarNode) for member in members):
        raise _fault(path, node, "give one code or a list. Put quotes around a code with a colon.")
    return [member.value for member in members if member.value]


def _answers(path: Path, node: yaml.Node | None) -> Answers:
    found = {}
    for name, wordings in _entries(path, node, [READINGS[kind] for kind in CATEGORIES]).items():
        kind = Kind[name.upper()]
        scores = {f"{x.number:g}": (kind, float(x.number)) for x in CLEAN_VARIABLES[kind].levels}
        if kind is Kind.COMA_VERBAL:
            scores["intubated"] = (Kind.INTUBATED, 1.0)
        for text, score in _entries(path, wordings).items():
            if str(score.value) not in scores:
                raise _fault(path, score, f"an answer of {name} stands for {listed(scores)}.")
            found[kind, text.strip().lower()] = scores[score.value]
    return found


def blank_map(codes: pl.DataFrame) -> str:
    """A map to fill in, above a list of each `code` with its `rows` and its `description`."""
    lines = [
        "# A code map for `inspect-clinical icu build ... --codes FILE`. Give each key its codes,",
        '# such as ["VITAL//HR", "MONITOR//HR//*"], where * stands for any text. The first four',
        "# keys and one variable are needed. Birth and death are MEDS_BIRTH and MEDS_DEATH.",
        "",
    ]
    for key in (*(x for x in FACTS if x not in _STANDARD), *READINGS):
        lines.append(f"{key}: []" + (f"  # {_HINTS[key]}" if key in _HINTS else ""))
    lines += [
        "",
        "# If * in the two ICU codes names the unit, this leaves out transfers:",
        "# star_is_unit: true",
        "# A column that has each stay's id:",
        "# stay_column: icustay_id",
        "# For scores that are charted in words:",
        "# answers:",
        "#   coma_verbal: {Orientated: 5, Tube: intubated}",
        "",
        "# The commonest codes, after their numbers of rows:",
    ]
    for code, rows, description in codes.select("code", "rows", "description").iter_rows():
        words = " ".join((description or "").split())[:80]
        lines.append(f"# {rows:>12,}  {json.dumps(code, ensure_ascii=False)}  {words}".rstrip())
    return "".join(filter(lambda x: x.isprintable() or x == "\n", "\n".join(lines))) + "\n"
