"""Invented reports and replies in the styles of many hospitals and models."""

import re
import tomllib
from pathlib import Path

import pytest

from inspect_clinical import read_findings
from inspect_clinical.findings.errors import compare, is_english_chest_report
from inspect_clinical.findings.reader import Finding

SETS = {x.stem: tomllib.loads(x.read_text()) for x in sorted(Path(__file__).parent.glob("cases/*"))}
LABEL = re.compile(r"(no |possible )?(?:(mild|moderate|severe) )?(?:(left|right|bilateral) )?(.+)")
STATUSES = {None: "present", "possible ": "uncertain", "no ": "absent"}


def cases(key, marks=()):
    return [
        pytest.param(*case, id=f"{name}-{key}-{number}", marks=marks)
        for name, table in SETS.items()
        for number, case in enumerate(table.get(key, []))
    ]


def labelled(labels):
    parts = [LABEL.fullmatch(label).groups() for label in labels.split(", ") if label]
    return {Finding(name, STATUSES[status], side, grade) for status, grade, side, name in parts}


MISREAD = pytest.mark.xfail(reason="a known limit of the rules", strict=True)


@pytest.mark.parametrize(("text", "labels"), cases("readings") + cases("misreadings", MISREAD))
def test_a_text_is_read_as_labelled(text, labels):
    expected = labelled(labels)
    found = {x for x in read_findings(text) if x.status != "absent" or x in expected}
    assert found == expected


@pytest.mark.parametrize(("reply", "reference", "source", "errors"), cases("comparisons"))
def test_a_reply_has_the_labelled_errors(reply, reference, source, errors):
    found = [f"{x.kind} {x.name}" for x in compare(reply, reference, source).errors]
    assert sorted(found) == sorted(filter(None, errors.split(", ")))


@pytest.mark.parametrize(("reference", "source", "expected"), cases("scopes"))
def test_only_english_chest_reports_are_trusted(reference, source, expected):
    assert is_english_chest_report(reference, source) is expected
