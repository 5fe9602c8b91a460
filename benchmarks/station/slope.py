"""The real job's simulated slope: two receivers at 10 Hz, a gauge, a siren, and a past."""

import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from agent.memory import checkpoint
from agent.site import DATABASE
from agent.store import rows
from agent.store.schema import open_store
from benchmarks.station.installs import CHECKOUT
from firmware_bridge.gauges import PROFILES
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from rules.readings import ASIDE, Kind, Reading, Readings
from rules.times import DAY, MINUTE
from rules.track import Track

KINDS: dict[str, Kind] = {"DB01": "gnss", "DB02": "gnss", "YL01": "rain"}
GAUGE = "dfrobot-sen0575"
EPOCH_MS = 100
DRY_DAYS = 10  # at the end of the past, so that the level is green


@contextmanager
def devices(relay: SimulatedRelay) -> Iterator[dict[str, Any]]:
    """Gives the site file that goes with them. One receiver speaks NMEA and the other UBX."""
    total = PROFILES[GAUGE].total
    assert total
    with ExitStack() as stack:
        receivers = {
            "DB01": stack.enter_context(SimulatedReceiver(protocol="nmea")),
            "DB02": stack.enter_context(SimulatedReceiver(protocol="ubx")),
        }
        gauge = SimulatedBus({total.address: SimulatedRegister(total, lambda: 412.3944)})
        siren = SimulatedBus({1: relay})
        sensors = {
            name: {"kind": "gnss", "port": receiver.port, "azimuth": 210}
            for name, receiver in receivers.items()
        }
        sensors["YL01"] = {
            "kind": "rain",
            "port": stack.enter_context(gauge).port,
            "profile": GAUGE,
        }
        stopped = threading.Event()
        for seed, receiver in enumerate(receivers.values()):
            sender = threading.Thread(target=_send_epochs, args=(receiver, seed, stopped))
            sender.start()
            stack.callback(sender.join)
            stack.callback(stopped.set)
        yield {
            "sensors": sensors,
            "model": str(CHECKOUT / "examples/lishanyuan/model.json"),
            "siren": {"relay": "waveshare", "port": stack.enter_context(siren).port},
        }


def _send_epochs(receiver: SimulatedReceiver, seed: int, stopped: threading.Event) -> None:
    noise = random.Random(seed).gauss
    while not stopped.wait((EPOCH_MS - time.time() * 1000 % EPOCH_MS) / 1000):
        stamp = round(time.time() * 1000 / EPOCH_MS) * EPOCH_MS
        receiver.send(stamp, noise(0, 4), noise(0, 4), noise(0, 8))


def store_past(data_dir: Path, kinds: Mapping[str, Kind], days: int) -> int:
    """A reading a minute from each sensor until now, all sent. Returns how many."""
    now = time.time_ns() // 1_000_000
    times = np.arange(now - days * DAY, now, MINUTE)
    generator = np.random.default_rng(1)
    tracks, columns = {}, []
    for name, kind in kinds.items():
        if kind == "rain":
            wet = (times // DAY % 6 == 0) & (times < now - DRY_DAYS * DAY)
            values = 0.2794 * wet * (generator.random(len(times)) < 0.06)
            details = values.cumsum().round(4)[:, None]
        else:
            values = generator.normal(0, 1 if kind == "gnss" else 0.05, len(times)).round(2)
            details = generator.normal(0, 1, (len(times), 4 * (kind == "gnss"))).round(1)
        span = MINUTE * (kind == "rain")
        aside = details[:, ASIDE] if kind == "gnss" else None
        tracks[name] = Track.of(kind, Readings.of(times, values, MINUTE, span, aside=aside))
        tracks[name].thin()
        columns.append((name, values.tolist(), span, details))
    taken = (
        (name, Reading(stamp, values[at], MINUTE, span, 0, details[at].tolist()))
        for at, stamp in enumerate(times.tolist())
        for name, values, span, details in columns
    )
    count = len(times) * len(kinds)
    with closing(open_store(data_dir / DATABASE)) as db, db:
        db.execute("BEGIN")
        numbered = (rows.Row(1, seq, *item) for seq, item in enumerate(taken, 1))
        rows.insert_readings(db, numbered, own=True)
        rows.put_checkpoint(db, checkpoint(tracks, {}))
        rows.put_state(db, ((key, count) for key in ("checkpoint", "sent", "archived")))
    return count


def mark_unsent(data_dir: Path) -> None:
    """As if the link had been down from the first day."""
    with closing(open_store(data_dir / DATABASE)) as db:
        rows.put_state(db, [("sent", 0), ("archived", 0)])
