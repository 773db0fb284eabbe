"""MEDS folders, their code maps, and the MEDS files that we write."""

from datetime import datetime

import polars as pl
import pyarrow.parquet as pq
import pytest
from meds import LabelSchema
from meds_evaluation.evaluate import evaluate_binary_classification
from sklearn.metrics import roc_auc_score
from support.databases import Stay, built, meds_rows, ward, write_meds
from support.icu_sources import charted
from support.icu_ward import icu_command

from inspect_clinical import ClinicalError
from inspect_clinical.icu.build import shards
from inspect_clinical.icu.build.code_map import MIMIC_IV_CODES, read_code_map
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.build.summary import summary
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.sources import meds, mimic_iv

pytestmark = pytest.mark.usefixtures("resources")
CODE = pl.col("code")
MAP = """\
icu_admission: UNIT//IN//*
icu_discharge: UNIT//OUT//*
hospital_admission: HOSPITAL_ADMISSION//*
hospital_discharge: HOSPITAL_DISCHARGE//*
heart_rate: ["PULSE (bpm)"]
glucose_mmol_l: SUGAR
coma_verbal: SPEECH
answers:
  coma_verbal: {No: 1, Tube: intubated}
"""
OURS = {
    "ICU_ADMISSION//MICU": "UNIT//IN//Theatre",
    "ICU_DISCHARGE//MICU": "UNIT//OUT//Ward",
    "LAB//220045//UNK": "PULSE (bpm)",
    "LAB//50931//UNK": "SUGAR",
    "LAB//223900//UNK": "SPEECH",
    "LAB//220048//UNK": "NOTE//Mrs Jones rang",
}


def hospital(folder):
    stays = ward(6)
    stays[0].readings += [(60, "glucose", 5), (60, "verbal", "no"), (90, "verbal", "Tube")]
    stays[0].readings += [(minute, "other", 1) for minute in range(99)]
    return write_meds(folder, stays, lambda rows: rows.with_columns(CODE.replace(OURS)))


def test_the_shipped_map_has_the_items_of_the_tables():
    codes = read_code_map(MIMIC_IV_CODES)
    items = {item: kind.name.lower() for kind, each in mimic_iv.ITEMS.items() for item in each}
    assert {item: codes.meaning(f"LAB//{item}//x")[0] for item in items} == items
    assert codes.meaning("LAB//RESULT//50820//units")[0] == "ph"
    assert codes.meaning("LAB//SPECIMEN_COLLECTED//50820//STAT") is None
    assert codes.meaning("LAB//2200450//bpm") is None


def test_without_a_map_the_codes_are_listed_and_one_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = icu_command("build", hospital(tmp_path / "site"), "cohort", fails=True)
    blank = tmp_path / "site-codes.yaml"
    assert "commonest codes are PULSE (bpm) (18)" in output
    assert str(blank) in output
    assert '"UNIT//IN//Theatre"' in blank.read_text()
    assert "Jones" not in output + blank.read_text()
    assert "gives no code for icu_admission" in icu_command(
        "build", "site", "cohort", "--codes", blank, fails=True
    )
    text = blank.read_text()
    for line in MAP.splitlines()[:5]:
        text = text.replace(f"{line.partition(':')[0]}: []", line)
    blank.write_text(text)
    icu_command("build", "site", "cohort", fails=True)
    assert blank.read_text() == text
    assert "Source: meds (restricted" in icu_command("build", "site", "cohort", "--codes", blank)


def test_a_users_map_in_the_folder_serves_a_task_too(tmp_path):
    folder = hospital(tmp_path / "site")
    (folder / "metadata").mkdir()
    (folder / "metadata/code_map.yaml").write_text(MAP)
    cohort = load_cohort(folder)
    assert len(cohort.stays) == 6
    assert charted(cohort, "1_episode1", "Glucose") == [(1, pytest.approx(90.08))]
    assert charted(cohort, "1_episode1", "Glascow coma scale verbal response") == [(1, 1), (1.5, 1)]
    assert "phenotyping" not in cohort.tasks
    assert "No stay has a reading of Capillary refill rate, " in summary(cohort.manifest)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("heart_rate", "heartrate", "line 5: there is no such key here. The nearest is heart_rate"),
        ("SUGAR", "*SUGAR", "line 6: this is not YAML"),
        ("SUGAR", "SPEECH", "line 7: this code is given for glucose_mmol_l too"),
        ("coma_verbal: SPEECH", "heart_rate: X", "line 7: this key is on an earlier line"),
        ("coma_verbal: SPEECH", "icd10: DX", r"line 7: icd10 needs a \*"),
        ("No: 1", "No: 9", "line 9: an answer of coma_verbal stands for"),
        ("UNIT//IN", "UNIT/IN", "has a code of icu_admission. Correct the map. Its commonest"),
    ],
)
def test_a_faulty_map_names_its_line(tmp_path, old, new, said):
    (path := tmp_path / "map.yaml").write_text(MAP.replace(old, new))
    with pytest.raises(ClinicalError, match=f"map.yaml.*{said}"):
        build_cohort(hospital(tmp_path / "site"), tmp_path / "cohort", Options(codes=path))


@pytest.mark.parametrize("lost", ["ICU_DISCHARGE//MICU", "HOSPITAL_ADMISSION//X"])
def test_unpaired_admissions_stop_the_build_at_their_row(tmp_path, lost):
    def change(rows):
        return rows.filter((lost != CODE) | (pl.col("subject_id") != 2))

    folder = write_meds(tmp_path / "site", ward(3), change)
    with pytest.raises(ClinicalError, match=r"0.parquet, row (\d+): .* do not pair up") as error:
        build_cohort(folder, tmp_path / "cohort")
    row = int(str(error.value).split("row ")[1].partition(":")[0])
    assert change(meds_rows(ward(3)))["subject_id"][row - 1] == 2
    assert not (tmp_path / "cohort").exists()
    cohort = build_cohort(folder, tmp_path / "cohort", Options(partial=True))
    assert cohort.stays["patient"].to_list() == ["1", "3"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda x: x.drop("time"), "has no column time"),
        (lambda x: x.cast({"time": pl.String}), "time a timestamp"),
        (lambda x: x.with_columns(CODE.replace("MEDS_BIRTH", None)), "row 2: code is null"),
        (lambda x: x.clear(), "has no rows"),
        (
            lambda x: x.with_columns(
                pl.col("time").replace(datetime(2150, 3, 3, 11), datetime(2150, 2, 3))
            ),
            "row 3: this ICU stay ends before it begins",
        ),
    ],
)
def test_a_faulty_shard_is_named(tmp_path, change, said):
    with pytest.raises(ClinicalError, match=f"0.parquet.*{said}"):
        build_cohort(write_meds(tmp_path / "site", ward(3), change), tmp_path / "cohort")


def test_deaths_are_never_lost_in_silence(tmp_path, capsys):
    renamed = write_meds(
        tmp_path / "a", ward(3), lambda x: x.with_columns(CODE.replace("MEDS_DEATH", "DIED"))
    )
    assert build_cohort(renamed, tmp_path / "cohort").tasks == ("length_of_stay", "phenotyping")
    assert "no row has the code of a death" in capsys.readouterr().err
    untimed = write_meds(
        tmp_path / "b",
        ward(6),
        lambda x: x.with_columns(time=pl.when(CODE != "MEDS_DEATH").then("time")),
    )
    with pytest.raises(ClinicalError, match=r"row \d+: this death has no time"):
        build_cohort(untimed, tmp_path / "cohort")


def test_a_shard_that_is_there_twice_is_refused(tmp_path):
    folder = write_meds(tmp_path / "site", ward(3))
    meds_rows(ward(1)).write_parquet(folder / "data/train/1.parquet")
    with pytest.raises(ClinicalError, match=r"1.parquet, row 3: this admission is on an earlier"):
        build_cohort(folder, tmp_path / "cohort")


@pytest.mark.parametrize(("later", "samples"), [("1m", 3), ("1d", 0)])
def test_diagnoses_after_the_day_of_discharge_are_counted(tmp_path, capsys, later, samples):
    moved = (
        pl.when(CODE.str.starts_with("DIAG"))
        .then(pl.col("time").dt.offset_by(later))
        .otherwise("time")
    )
    folder = write_meds(tmp_path / "site", ward(3), lambda x: x.with_columns(time=moved))
    assert build_cohort(folder, tmp_path / "cohort").stays["phenotypes"].count() == samples
    assert ("5 of 5 diagnoses are stamped in no" in capsys.readouterr().err) == (not samples)


def test_a_cut_or_lost_shard_stops_the_build(tmp_path):
    folder = write_meds(tmp_path / "site", ward(3))
    (folder / "metadata").mkdir()
    splits = {"subject_id": [1, 2, 3, 4], "split": ["held_out", "tuning", "train", "train"]}
    pl.DataFrame(splits).write_parquet(folder / meds.SPLITS)
    with pytest.raises(ClinicalError, match=r"subject_splits.parquet, .* 4: no shard holds"):
        build_cohort(folder, tmp_path / "cohort")
    cohort = build_cohort(folder, tmp_path / "cohort", Options(partial=True))
    assert cohort.stays["split"].to_list() == ["test", "validation", "train"]
    shard = folder / "data/train/0.parquet"
    shard.write_bytes(shard.read_bytes()[:-20])
    with pytest.raises(ClinicalError, match=r"0.parquet is cut short"):
        build_cohort(folder, tmp_path / "cohort")


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.sample(fraction=1, shuffle=True, seed=0),
        lambda x: x.cast({"code": pl.Categorical, "subject_id": pl.UInt32}),
        lambda x: x.cast({"numeric_value": pl.Float64, "time": pl.Datetime("ns")}),
        lambda x: x.with_columns(pl.col("time").dt.replace_time_zone("UTC")).drop("text_value"),
        lambda x: x.with_columns(text_value=None, icustay_id=None, other=pl.lit([1])),
        lambda x: x.with_columns(text_value=pl.col("numeric_value").cast(pl.String)).drop(
            "numeric_value"
        ),
    ],
)
def test_other_ways_to_save_a_shard_change_nothing(tmp_path, monkeypatch, change):
    expected = built("meds", tmp_path, ward(9)).origin
    monkeypatch.setattr(shards, "_READ_ROWS", 10)
    monkeypatch.setattr(shards, "_HELD_ROWS", 25)
    monkeypatch.setattr(meds, "_READINGS_IN_GROUP", 5)
    folder = write_meds(tmp_path / "other", ward(9), change)
    assert build_cohort(folder, tmp_path / "again").origin == expected


def test_mortality_goes_by_the_date_of_the_hospital_discharge(tmp_path):
    def died(subject, *when):
        return pl.DataFrame({"subject_id": subject, "time": datetime(*when), "code": "MEDS_DEATH"})

    # Both leave hospital on the 4th at 20:00.
    deaths = [died(1, 2150, 3, 4, 23), died(2, 2150, 3, 5, 1)]
    folder = write_meds(
        tmp_path / "site",
        [Stay(1), Stay(2)],
        lambda x: pl.concat([x, *deaths], how="diagonal_relaxed"),
    )
    stays = build_cohort(folder, tmp_path / "cohort").stays
    assert stays["mortality", "death"].rows() == [(1, 87), (0, None)]


def test_labels_are_valid_and_on_the_sources_clock(tmp_path):
    cohort = built("mimic_iv", tmp_path, ward(12))
    icu_command("export", cohort.folder, tmp_path / "out", "--format", "meds")
    labels = tmp_path / "out/labels"
    files = list(labels.rglob("*.parquet"))
    assert len(files) == (3 + 25) * 3
    for path in files:
        LabelSchema.validate(pq.read_table(path))
    rows = pl.read_parquet(labels / "mortality/*/0.parquet").sort("subject_id").rows()
    assert rows == [(n, datetime(2150, 3, 3, 8), n % 3 == 0) for n in range(1, 13)]
    first = pl.read_parquet(labels / "length_of_stay/train/0.parquet").filter(subject_id=1).row(0)
    assert first == (1, datetime(2150, 3, 1, 13), 46)
    heart = pl.read_parquet(labels / "phenotyping/09_congestive_heart_failure_nonhypertensive/*/*")
    assert sorted(heart.filter("boolean_value")["subject_id"]) == [1, 3, 5, 7, 9, 11]
    assert "exists" in icu_command(
        "export", cohort.folder, tmp_path / "out", "--format", "meds", fails=True
    )


@pytest.mark.parametrize("task", ["mortality", "decompensation", "phenotyping"])
@pytest.mark.parametrize("source", ["meds", "eicu"])
def test_meds_evaluation_accepts_the_predictions(tmp_path, source, task):
    cohort = built(source, tmp_path, ward(), test_share=0.5)
    ours, theirs = tmp_path / "ours.csv", tmp_path / "theirs"
    theirs = theirs if task == "phenotyping" else theirs.with_suffix(".parquet")
    words = "train", task, "--data", cohort.folder, "--model", "logistic", "--predictions", ours
    icu_command(*words, "--meds-predictions", theirs)
    columns = ("y_true", "prediction")
    if task == "phenotyping":
        theirs, columns = next(theirs.glob("09_*.parquet")), ("label_9", "pred_9")
    rows = pl.read_parquet(theirs)
    assert rows["subject_id", "prediction_time"].is_unique().all()
    found = evaluate_binary_classification(rows)["samples_equally_weighted"]["roc_auc_score"]
    assert found == pytest.approx(roc_auc_score(*pl.read_csv(ours)[columns]), abs=1e-6)


def test_predictions_do_not_replace_a_file_of_another_kind(tmp_path):
    words = "train", "mortality", "--data", "sample", "--model", "constant", "--meds-predictions"
    assert "give a .parquet file" in icu_command(*words, tmp_path / "risks.csv", fails=True)


def test_length_of_stay_has_no_meds_predictions(tmp_path):
    words = "train", "length_of_stay", "--data", "sample", "--model", "linear"
    assert "binary tasks" in icu_command(*words, "--meds-predictions", tmp_path / "x", fails=True)
