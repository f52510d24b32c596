import pytest


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch):
    """An empty cache and no network, except for the tests that need real weights."""
    if not request.node.get_closest_marker("weights"):
        monkeypatch.setenv("MINITIME_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
