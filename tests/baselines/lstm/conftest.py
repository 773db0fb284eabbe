import pytest
from support.icu_ward import ward


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("ward"))


@pytest.fixture(
    params=[
        "lstm",
        "lstm-ds",
        "channel-lstm",
        "channel-lstm-ds",
        "multitask-lstm",
        "multitask-channel-lstm",
    ]
)
def name(request):
    return request.param


@pytest.fixture
def tiny():
    """Settings for tests that need a model, and not a good one."""
    return {"dim": 4, "epochs": 1, "batch_size": 64, "device": "cpu"}
