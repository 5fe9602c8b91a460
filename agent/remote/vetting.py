"""What pushed settings may not do, however well they are signed."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path

from agent.site_file import Setup
from rules.errors import BadInput

_DEVICE = re.compile(
    r"/dev/(serial/by-(id|path)/[^/]+|slopewatch/[^/]+|tty(USB|ACM|AMA|SC?)\d+|serial\d)"
    r"|(tcp|gpsd)://.+|gpio:.+"
)


def vet(new: Setup, old: Setup, rotate: bool) -> None:
    site = new.site
    if (site.station, site.data_dir) != (old.site.station, old.site.data_dir):
        raise BadInput("`station` and `data_dir` cannot be changed from afar")
    if site.mqtt is None or not site.keys.operators:
        raise BadInput("without `mqtt` and an operator's key, nobody could reach the station again")
    if not site.wired:
        raise BadInput("no sensor would have a `port`")
    if site.keys != old.site.keys and not rotate:
        raise BadInput("`keys` differ, and this is not a signed rotation")
    if named := sorted(set(_paths(site, "")) - set(_paths(old.site, ""))):
        raise BadInput(f"{named[0][0]}: a new local path can only be set at the station")
    for port in new.wiring.keys() - old.wiring.keys():
        if not _DEVICE.fullmatch(port):
            raise BadInput(f"{port} is not a serial device, so it can only be set at the station")


def _paths(value: object, key: str) -> Iterator[tuple[str, str]]:
    """Each path with its key, so that a private key's file cannot be named as the password's."""
    if is_dataclass(value):
        for field in fields(value):
            yield from _paths(getattr(value, field.name), field.name)
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item, key)
    elif isinstance(value, Path) or key == "file":
        yield key, str(value)
