"""The fleet and the hub, for Prometheus."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from miner.hub.ledger import Seen
from rules.levels import RANK

if TYPE_CHECKING:
    from miner.hub.service import Hub

# What is unknown has no sample.
_OF_STATIONS: dict[str, tuple[str, Callable[[Seen], float | None]]] = {
    "level": ("0 green, 1 unknown, 2 yellow, 3 orange, 4 red", lambda seen: RANK[seen.level]),
    "silent": ("Whether it has fallen silent", lambda seen: seen.silent),
    "unacknowledged": ("Whether its alarm awaits a person", lambda seen: seen.awaits_ack),
    "heard_timestamp_seconds": ("The last contact", lambda seen: seen.heard and seen.heard / 1000),
    "faults": ("Faults that it reports", lambda s: len(s.present_faults) if s.state else None),
    "unsent_readings": ("Its backlog", lambda s: s.state.unsent if s.state else None),
}
_COUNTS = {
    "readings": "Readings taken in, repeats included",
    "events": "Events archived",
    "refused": "Times that a station's messages were refused",
    "strangers": "Messages from stations that are not enrolled",
}


class FleetCollector(Collector):
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub

    def collect(self) -> Iterable[Metric]:
        hub, stations = self._hub, self._hub.stations
        for name, (meaning, measure) in _OF_STATIONS.items():
            gauge = GaugeMetricFamily(f"slopewatch_station_{name}", meaning, labels=["station"])
            for station, seen in stations.items():
                if (value := measure(seen)) is not None:
                    gauge.add_metric([station], float(value))
            yield gauge
        for name, meaning in _COUNTS.items():
            yield CounterMetricFamily(f"slopewatch_hub_{name}", meaning, hub.counts[name])
        channels = hub.notifier.channels
        for name, meaning, number in (
            ("faults", "Things wrong with the hub itself", len(hub.complaints())),
            ("waiting_bytes", "Messages not yet archived", hub.archive_writer.waiting_bytes),
            ("waiting_notices", "Not yet accepted", sum(len(each.errands) for each in channels)),
        ):
            yield GaugeMetricFamily(f"slopewatch_hub_{name}", meaning, number)
