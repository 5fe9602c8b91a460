"""All that is on record for a site: its history files and its station's store, as one."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agent.site_file import Setup
from rules.readings import Readings


@dataclass(frozen=True)
class Records:
    readings: dict[str, Readings]
    outages: list[tuple[int, int]] = field(default_factory=list)  # when the station was down


def load_records(setup: Setup, sensors: Iterable[str] | None = None) -> Records:
    """Files give what came before the store's first reading of each sensor."""
    found = {}
    for name in sensors or setup.site.sensors:
        if setup.site.sensors[name].file:
            from agent.history.sensor import read_sensor  # needs the `miner` extra

            found[name] = read_sensor(
                name, setup.site.sensors[name], setup.folder, setup.site.timezone
            )
    return Records(found)
