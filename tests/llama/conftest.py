import pytest
from support.llama import MODELS, Llama, point_providers_at


@pytest.fixture
def llama(monkeypatch):
    server = Llama.find()
    point_providers_at(server.address, monkeypatch)
    return server


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param
