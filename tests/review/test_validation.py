"""The result file, as a report reads it."""

import math

import pytest

from inspect_clinical import ClinicalError
from inspect_clinical.comparison.validation import Validation, read_validations
from inspect_clinical.review.measure import Agreement
from inspect_clinical.review.results import Subset, check_destination, write_results
from inspect_clinical.review.scorers import Scorer
from inspect_clinical.scorers.figures import Figure


def agreement(tau, scorer="judged_score", judge="a/b", rating="errors", n=40):
    own = {"kendall": Figure(tau, -0.125, 0.875, n), "pearson": Figure(0.99, n=n)}
    rouge = {"kendall": Figure(0.25, 0.125, 0.375, n)}
    return Agreement(rating, Scorer(scorer, judge), n, 2, own, rouge)


def written(path, *agreements):
    flattered = Subset("some ratings", "all", [agreement(0.8, n=80)])
    write_results([Subset("some ratings", "random", agreements, "errors"), flattered], path)
    return path


def test_a_report_gets_each_judges_tau_on_the_unbiased_subset(tmp_path):
    others = agreement(0.1, "judged_errors"), agreement(0.2, rating="all errors")
    path = written(tmp_path / "a.csv", agreement(0.5), *others, agreement(0.3, judge="c/d"))
    first, second = read_validations([path])
    figures = Figure(0.5, -0.125, 0.875, 40), Figure(0.25, 0.125, 0.375, 40)
    assert first == Validation("a/b", "some ratings", "Kendall's tau", *figures, left_out=2)
    assert (second.judge, second.figure.value) == ("c/d", 0.3)


def test_a_pilot_gives_way_to_the_whole_measurement(tmp_path):
    pilot = written(tmp_path / "a.csv", agreement(0.7, n=20))
    whole = written(tmp_path / "b.csv", agreement(0.4, n=400))
    for paths in ([pilot, whole], [whole, pilot]):
        assert [x.figure.value for x in read_validations(paths)] == [0.4]


def test_an_undefined_agreement_validates_nothing(tmp_path, capsys):
    assert read_validations([written(tmp_path / "a.csv", agreement(math.nan))]) == []
    assert "validates no judge" in capsys.readouterr().err


def test_the_file_survives_a_spreadsheet_with_decimal_commas(tmp_path):
    path = written(tmp_path / "a.csv", agreement(0.5))
    before = read_validations([path])
    path.write_text(path.read_text().replace(",", ";").replace(".", ","), "utf-8-sig")
    assert read_validations([path]) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("agreement_format", "task", "is not a result of `agreement`"),
        ("\n1,", "\n2,", "Upgrade"),
        (",40,2,", ",,2,", "line 2: this row was changed"),
        (",0.5,", ",good,", "line 2: value is not a number"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, old, new, message):
    path = written(tmp_path / "a.csv", agreement(0.5))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ClinicalError, match=message):
        read_validations([path])


def test_only_an_earlier_result_may_be_replaced(tmp_path):
    check_destination(path := written(tmp_path / "a.csv", agreement(0.5)))
    path.write_text("Code,Significant errors\nR1-B,0\n")
    with pytest.raises(ClinicalError, match="is not an earlier result"):
        check_destination(path)
    with pytest.raises(ClinicalError, match="does not exist"):
        read_validations([tmp_path / "none.csv"])
