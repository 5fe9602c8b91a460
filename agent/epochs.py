"""Decides which of a receiver's epochs are good enough to measure a slope by."""

from firmware_bridge.epoch import Epoch, Fix
from rules.positions import Position
from rules.times import SECOND


def position(epoch: Epoch, max_correction_age: int) -> Position | None:
    """None without a carrier-phase solution. One from stale corrections counts only as float."""
    if epoch.fix < Fix.FLOAT:
        return None
    fresh = abs(epoch.correction_age_s or 0) * SECOND <= max_correction_age
    fixed = epoch.fix == Fix.FIXED and fresh
    if epoch.east is not None and epoch.north is not None and epoch.up is not None:
        return Position("baseline", (epoch.east, epoch.north, epoch.up), fixed, epoch.resolution_mm)
    if epoch.lat is not None and epoch.lon is not None and epoch.height is not None:
        return Position(
            "geodetic", (epoch.lat, epoch.lon, epoch.height), fixed, epoch.resolution_mm
        )
    return None
