from contextlib import ExitStack

import pytest

from agent.remote import archived, updates
from miner.hub import archive_writer, enrolment
from tests.miner.hub.centre import Centre
from tests.rig import free_port


@pytest.fixture
def centre(tmp_path, program, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(updates, "SHORTEST_TRIAL_S", 0.2)
    monkeypatch.setattr(archived, "CALM_S", 1.0)
    monkeypatch.setattr(archive_writer, "SOON_S", 0.1)
    monkeypatch.setattr(archive_writer, "CALM_S", 0.3)
    monkeypatch.setattr(archive_writer, "FOLLOW_UPS_S", (0.5, 2.0, 5.0))
    monkeypatch.setattr(enrolment, "EMBEDDED_BROKER", f"mqtt://127.0.0.1:{free_port()}")
    with ExitStack() as stack:
        yield Centre(tmp_path, program, stack)
