"""Simulated devices on real ptys and sockets, written from the wire formats.

They share no encoding with the drivers, so that a mistake in one cannot hide in the other.
"""

from firmware_bridge.simulators.bus import SimulatedBus, SimulatedRegister, SimulatedRelay
from firmware_bridge.simulators.lcus import SimulatedLcus
from firmware_bridge.simulators.receiver import SimulatedReceiver
from firmware_bridge.simulators.rg15 import SimulatedRg15

__all__ = [
    "SimulatedBus",
    "SimulatedLcus",
    "SimulatedReceiver",
    "SimulatedRegister",
    "SimulatedRelay",
    "SimulatedRg15",
]
