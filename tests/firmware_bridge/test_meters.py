import pytest

from firmware_bridge.codecs import rg15
from firmware_bridge.errors import DeviceError
from firmware_bridge.meters import Rg15, Sample
from firmware_bridge.simulators import SimulatedRg15


@pytest.mark.parametrize(
    ("line", "total"),
    [
        (b"Acc  0.01 mm, EventAcc  2.07 mm, TotalAcc 54.85 mm, RInt  2.89 mmph\r\n", 54.85),
        (b"Acc 0.000 in, EventAcc 0.000 in, TotalAcc 2.000 in, RInt 0.000 iph\r\n", 50.8),
        (b"Acc  0.01 mm, EventAcc  2.07 mm, TotalAcc 5485 mm, RInt  2.89 mmph\r\n", None),
        (b"Acc  0.01 mm, EventAcc  2.07 mm, TotalAcc 54.8", None),
    ],
)
def test_only_a_whole_rg15_line_gives_a_total(line, total):
    assert rg15.total_mm(line) == total


def test_the_rg15_is_set_up_again_after_it_restarts(plugged, until):
    device, link = plugged(SimulatedRg15(lambda: 54.85))
    gauge = Rg15(link)
    assert gauge.read() == Sample(54.85)
    device.restart()
    assert until(lambda: gauge.read() == Sample(54.85) and device.metric)


def test_the_rg15s_warnings_and_silence_are_reported(plugged):
    device, link = plugged(SimulatedRg15(lambda: 1))
    device.warning = "LensBad"
    assert "lens" in Rg15(link).read().warning
    device.silent = True
    with pytest.raises(DeviceError, match=f"{device.port}: the RG-15 does not answer"):
        Rg15(link).read()
