import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from slopewatch.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def absent(what):
    """Skip for want of something outside the project, except in CI, which must have it."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def data():
    """The folder of public records, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        absent("the public records in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds an installed program by name."""

    def find(name):
        path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        return path or absent(f"the program {name}")

    return find


@pytest.fixture
def cli(capsys):
    """Runs the command in this process and gives (exit code, output, errors)."""

    def call(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def broker(program, tmp_path):
    from tests.rig import Mosquitto

    with Mosquitto(program("mosquitto"), tmp_path) as running:
        yield running


@pytest.fixture
def subscriber(broker):
    from tests.rig import Subscriber

    with Subscriber(broker.port) as listening:
        yield listening
