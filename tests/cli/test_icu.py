import pytest
from click.testing import CliRunner

from inspect_clinical.cli import main
from inspect_clinical.icu.sources import NAMES


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, ["icu", *line.split()], catch_exceptions=False)


@pytest.mark.slow
def test_build_verify_and_export_the_demo(run, real_data, tmp_path):
    built = run("build mimic_iii_demo cohort").output
    for expected in ("126  with no transfer", "41 (24.4% positive)", "unreadable: Glucose 163"):
        assert expected in built
    verified = run("verify cohort")
    assert verified.exit_code == 0
    assert "57 of 57 match" in verified.output
    assert "113 of 113 match" in verified.output
    assert run("export cohort out").exit_code == 0
    assert (tmp_path / "out/length-of-stay/val_listfile.csv").is_file()

    (tmp_path / "out/phenotyping/test/10011_episode1_timeseries.csv").write_text(
        (tmp_path / "out/phenotyping/test/10019_episode1_timeseries.csv").read_text()
    )
    verified = run("verify out/phenotyping")
    assert verified.exit_code == 1
    assert "112 of 113 match\n  test/10011_episode1_timeseries.csv differs" in verified.output


def test_own_tables_with_every_option(run, tmp_path):
    (tmp_path / "a.csv").write_text("Enc,admitted,Died\nx,01/02/2024 08:00,1\n")
    (tmp_path / "b.csv").write_text('Enc,time,variable,value\nx,02/02/2024 08:00,Urine,"1,200"\n')
    line = "build a.csv cohort --events b.csv --columns stay=Enc,mortality=Died --seed 1"
    for fix in ("--date-order dmy", "--decimal point"):
        result = run(line)
        assert result.exit_code == 1
        assert "line 2" in result.output
        assert fix in result.output
        line += f" {fix}"
    assert "own (restricted)" in run(line).output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("build nowhere cohort", "nowhere does not exist"),
        ("build sample cohort --columns stay", "our name and then yours"),
        ("build mimic_iii_demo cohort", "inspect-clinical fetch mimic_iii_demo"),
        ("verify sample", "hashes describe MIMIC-III"),
    ],
)
def test_a_mistake_gets_a_message(run, line, message):
    result = run(line)
    assert result.exit_code != 0
    assert message in result.output


def test_the_help_lists_every_source_with_its_options(run):
    text = " ".join(run("build --help").output.split())
    assert all(name in text for name in NAMES)
    assert "Options: --clean, --partial, --decimal, --date-order, --test-share and --seed." in text
