from firmware_bridge.relays import Lcus
from firmware_bridge.simulators import SimulatedLcus


def test_the_lcus_relay_gets_its_published_frames(plugged, until):
    device, link = plugged(SimulatedLcus())
    relay = Lcus(link, 0)
    relay.pulse(1)
    until(device.is_on)
    relay.switch(False)
    until(lambda: len(device.frames) == 2)
    assert device.frames == [bytes.fromhex("A0 01 01 A2"), bytes.fromhex("A0 01 00 A1")]
    assert (relay.timed, relay.is_on(), device.is_on()) == (False, None, False)
