import pytest

from evenhand.storage.store import Store


@pytest.fixture
def skip_catalog(monkeypatch):
    """No command reads the catalog, whose rebuild takes longer than most of them."""
    monkeypatch.setattr(Store, "refresh_catalog", lambda store: None)
