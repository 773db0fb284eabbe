from click.testing import CliRunner

from inspect_clinical import _registry
from inspect_clinical.cli import main


def test_list_shows_every_task_and_its_datas_state():
    lines = CliRunner().invoke(main, ["list"]).output.splitlines()
    states = {line.split()[0]: line for line in lines if line}
    assert set(_registry.FUNCTIONS) <= set(states)
    assert states["mimic_repsum"].endswith("missing (offline)")


def test_fetch_names_the_choices():
    result = CliRunner().invoke(main, ["fetch", "iu-xray"])
    assert result.exit_code == 1
    assert "iu_xray" in result.output
