from contextlib import ExitStack

import pytest

from tests.agent.field.plot import Plot
from tests.firmware_bridge.test_gpio import board  # noqa: F401


@pytest.fixture
def plot(tmp_path):
    with ExitStack() as stack:
        yield Plot(tmp_path, stack)
