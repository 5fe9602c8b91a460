import time
from contextlib import ExitStack, closing

import pytest

from firmware_bridge.link import Link


@pytest.fixture
def plugged():
    """Starts a simulated device and gives it with a link to it."""
    with ExitStack() as stack:

        def plug(device):
            stack.enter_context(device)
            return device, stack.enter_context(closing(Link(device.port, 9600)))

        yield plug


@pytest.fixture
def until():
    """Calls a function until it gives something true."""

    def wait(condition):
        deadline = time.monotonic() + 20
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.005)
        return result

    return wait
