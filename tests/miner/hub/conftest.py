from contextlib import ExitStack

import pytest

from agent.remote import archived, updates
from miner.hub import archivist
from tests.miner.hub.centre import Centre


@pytest.fixture
def centre(tmp_path, program, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(updates, "SHORTEST_TRIAL_S", 0.2)
    monkeypatch.setattr(archived, "CALM_S", 1.0)
    monkeypatch.setattr(archivist, "SOON_S", 0.1)
    monkeypatch.setattr(archivist, "CALM_S", 0.3)
    monkeypatch.setattr(archivist, "FOLLOW_UPS_S", (0.5, 2.0, 5.0))
    with ExitStack() as stack:
        yield Centre(tmp_path, program, stack)
