import pytest

from evenhand.disparate_impact.estimators import level_search


@pytest.fixture
def end_levels_only(monkeypatch):
    """Evaluate the levels 0 and 1 and the one applied. Every further level fits up to 11 models."""
    monkeypatch.setattr(level_search, "GRID_LEVELS", (0.0, 1.0))
