import pytest


@pytest.fixture
def always_ahead(monkeypatch):
    """The tests' SELECTs are too quick to run ahead by themselves."""
    monkeypatch.setattr("ursid_coordinator.planning.pacing.QUICK_SECONDS", 0)
    monkeypatch.setattr("ursid_coordinator.planning.pacing.TRIAL_SECONDS", 0)
