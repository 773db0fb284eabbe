import pytest

from inspect_clinical.solvers.names import model_name


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("hf/lab/model", "hf/lab/model"),
        ("hf/lab/runs/final", "hf/final"),
        ("hf//home/roe/final/", "hf/final"),
        ("vllm/base:/home/roe", "vllm/roe"),
        ("hf/C:\\roe\\final", "hf/final"),
        ("openai-api/ward/lab/model", "openai-api/ward/lab/model"),
        ("openai-api/ward//srv/final", "openai-api/final"),
    ],
)
def test_model_names_lose_their_folders(name, shown):
    assert model_name(name) == shown
