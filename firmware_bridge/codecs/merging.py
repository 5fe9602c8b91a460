"""Joins the messages that a receiver sends about one instant into one epoch."""

import math

from firmware_bridge.codecs.message import Message
from firmware_bridge.codecs.rtklib import LEAP_MS
from firmware_bridge.epoch import DAY_MS, Epoch, Fix

_SAME_MS = 10  # NMEA cuts its times to hundredths of a second
_CARRY_MS = 3_600_000  # after a longer gap, or a step back, the last date is no guide
_NOWHERE = (None, None, None)


class Merger:
    """Holds one epoch open until a message about another instant arrives, or `close` is called."""

    def __init__(self) -> None:
        self._messages: dict[str, Message] = {}  # the latest of each kind
        self._closed = True
        self._time_of_day: int | None = None
        self._time_of_week: int | None = None
        self._midnight: int | None = None
        # The first epoch may have been joined halfway, so it alone sets no expectation.
        self._count = math.inf
        self._recent_counts = (math.inf, math.inf)
        self._leap_ms = LEAP_MS
        self._last_dated_ms: int | None = None

    @property
    def is_complete(self) -> bool:
        """Whether the open epoch has as many messages as each of the last two came to have."""
        return self._count >= max(self._recent_counts)

    def add(self, message: Message) -> Epoch | None:
        """Gives the epoch that this message ends, if any. One for a closed epoch is too late."""
        time, week, midnight = message.time_of_day_ms, message.time_of_week_ms, message.midnight_ms
        if week is not None:
            if time is None:
                time = (week - self._leap_ms) % DAY_MS
            else:
                self._leap_ms = round((week - time) % DAY_MS, -3)
        if week is not None and self._time_of_week is not None:
            same = week == self._time_of_week
        else:
            same = (
                time is not None
                and self._time_of_day is not None
                and abs(time - self._time_of_day) < _SAME_MS
                and (midnight is None or self._midnight is None or midnight == self._midnight)
            )
        ended = None
        if not same:
            ended = self.close()
            self._messages = {}
            self._closed = False
            self._recent_counts = self._recent_counts[1], self._count
            self._count = 0
            self._time_of_day, self._time_of_week, self._midnight = time, week, midnight
        else:
            if midnight is not None:
                self._time_of_day, self._midnight = time, midnight
            if week is not None:
                self._time_of_week = week
        self._messages[message.kind] = message
        self._count += 1
        return ended

    def close(self) -> Epoch | None:
        if self._closed:
            return None
        self._closed = True
        messages = self._messages
        # RMC has no height, and some receivers mark it "differential" while GGA says "fixed".
        rmc = messages.pop("RMC", None)
        messages.pop("ZDA", None)
        if rmc and "GGA" not in messages and "PVT" not in messages:
            messages["RMC"] = rmc
        if not messages:
            return None
        fix = position = baseline = age_s = None
        position_mm = baseline_mm = math.inf
        for message in messages.values():
            if message.fix is not None and (fix is None or message.fix < fix):
                fix = message.fix
            if message.position and message.resolution_mm < position_mm:
                position, position_mm = message.position, message.resolution_mm
            if message.baseline:
                baseline, baseline_mm = message.baseline, message.resolution_mm
            # PVT gives only an upper limit to the age.
            if message.correction_age_s is not None and (age_s is None or message.kind != "PVT"):
                age_s = message.correction_age_s
        if fix is None:  # HPPOSLLH alone does not say how good it is
            fix = Fix.SINGLE if position else Fix.NONE
        if not fix:
            time_ms = self._time_ms(None)  # without a fix, a receiver's date may be a guess
            return Epoch(time_ms, self._time_of_day, *_NOWHERE, *_NOWHERE, fix, None, math.inf)
        lat, lon, height = position or _NOWHERE
        east, north, up = baseline or _NOWHERE
        time_ms, step_mm = self._time_ms(self._midnight), min(position_mm, baseline_mm)
        return Epoch(
            time_ms, self._time_of_day, lat, lon, height, east, north, up, fix, age_s, step_mm
        )

    def _time_ms(self, midnight: int | None) -> int | None:
        if self._time_of_day is None:
            return None
        if midnight is not None:
            self._last_dated_ms = midnight + self._time_of_day
        elif self._last_dated_ms is not None:
            elapsed = (self._time_of_day - self._last_dated_ms) % DAY_MS
            if elapsed > _CARRY_MS:
                return None
            self._last_dated_ms += elapsed
        return self._last_dated_ms
