import numpy as np
import polars as pl
import pytest

from inspect_clinical import ClinicalError
from inspect_clinical.icu.predictions import read_listfile, read_predictions, write_predictions

A, B = "1_episode1_timeseries.csv", "2_episode1_timeseries.csv"
LISTFILE = f"stay,period_length,y_true\n{A},5.000000,0\n{A},6.000000,1\n{B},5.000000,0\n"
GOOD = f"stay,period_length,prediction,y_true\n{B},5,0.25,0\n{A},5,0.125,0\n{A},6,0.75,1\n"


def read(folder, text, listfile=LISTFILE, task="decompensation", **options):
    (folder / "list.csv").write_text(listfile)
    (folder / "p.csv").write_text(text)
    samples = read_listfile(folder / "list.csv", task)
    return read_predictions(folder / "p.csv", task, samples, **options)


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        GOOD.replace(",", ";").replace(";0.", ";0,"),
        GOOD.replace(",0\n", ",False\n").replace(",1\n", ",1.0\n"),
        GOOD.replace(",5,", ",5.0000001,").replace("0.25", "2.5E-01"),
        "My model\n\n" + GOOD.replace("prediction", " Prediction "),
        "\n".join(line.rpartition(",")[0] for line in GOOD.split("\n")),
    ],
)
def test_rows_are_matched_however_the_file_was_saved(tmp_path, text):
    assert read(tmp_path, text)[0].tolist() == [0.125, 0.75, 0.25]


def test_rows_for_other_samples_are_counted(tmp_path):
    found, unused = read(tmp_path, GOOD + f"{B},6,0.5,1\n")
    assert (found.tolist(), unused) == ([0.125, 0.75, 0.25], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace(f"{A},6,0.75,1\n", ""), f"no prediction for {A} at hour 6. It lacks 1 of"),
        (GOOD + f"{B},5.0,0.3,0\n", f"line 5: {B} at hour 5 is given twice"),
        (GOOD.replace("0.75,1", "0.75,0"), f"line 4: y_true is not the label of {A} at hour 6"),
        (GOOD.replace("0.75,1", "0.75,"), "line 4: y_true is blank"),
        (GOOD.replace("0.75", "nan"), "line 4: prediction is blank"),
        (GOOD.replace("0.75", "inf"), "line 4: prediction is not a number"),
        (GOOD.replace("0.75", "1e99"), "line 4: prediction is too large"),
        (GOOD.replace("prediction", "risk"), "no column prediction"),
        (GOOD + "Total,16,1.125,1\n", "line 5: this row is a total"),
        (GOOD.replace(B, ""), "line 2: stay is blank"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, text, message):
    with pytest.raises(ClinicalError, match=message):
        read(tmp_path, text)


def test_a_score_need_not_be_a_probability_unless_it_is_to_be_a_reply(tmp_path):
    text = GOOD.replace("0.75", "31")
    assert read(tmp_path, text)[0].max() == 31
    with pytest.raises(ClinicalError, match="line 4: the prediction is not from 0 to 1"):
        read(tmp_path, text, probabilities=True)


@pytest.mark.parametrize(
    ("task", "listfile", "message"),
    [
        ("decompensation", LISTFILE + f"{B},5,0\n", "line 5: .* is given twice"),
        ("decompensation", f"stay,y_true\n{A},1\n", "no column period_length"),
        ("mortality", f"stay,period_length,y_true\n{A},5,0\n{B},5,1\n", "an hourly task"),
        ("length_of_stay", LISTFILE, "every y_true is 0 or 1"),
        ("phenotyping", LISTFILE, "not a listfile for phenotyping"),
    ],
)
def test_the_wrong_listfile_is_refused(tmp_path, task, listfile, message):
    with pytest.raises(ClinicalError, match=message):
        read(tmp_path, GOOD, listfile, task)


def test_hours_that_went_through_single_precision_are_the_same_label(tmp_path):
    listfile = f"stay,period_length,y_true\n{A},5,1234.567890\n"
    text = f"stay,period_length,prediction,y_true\n{A},5,-3,1234.567871\n"
    assert read(tmp_path, text, listfile, "length_of_stay")[0].tolist() == [-3]
    with pytest.raises(ClinicalError, match="not the label"):
        read(tmp_path, text.replace("1234.5", "1233.5"), listfile, "length_of_stay")


def test_phenotypes_are_written_in_the_references_format_and_read_back(tmp_path):
    labels = np.array([[1, 0]], np.int8)
    samples = pl.DataFrame({"file": [A], "stay": ["S1"], "hours": [30.5], "label": labels})
    path = tmp_path / "p.csv"
    write_predictions(path, "phenotyping", samples, np.array([[0.5, 1e-6]]))
    text = (
        f"stay,period_length,pred_1,pred_2,label_1,label_2\n{A},30.500000,0.500000,0.000001,1,0\n"
    )
    assert path.read_text() == text
    path.write_text(text.replace(A, "S1"))
    assert read_predictions(path, "phenotyping", samples)[0].tolist() == [[0.5, 1e-6]]
    path.write_text(text.replace(",1,0\n", ",1,1\n"))
    with pytest.raises(ClinicalError, match=f"label_2 is not the label of {A}"):
        read_predictions(path, "phenotyping", samples)
    path.write_text(text.replace("label_1", "pred_3"))
    with pytest.raises(ClinicalError, match="more predictions in a row than the 2"):
        read_predictions(path, "phenotyping", samples)
