"""What a site file can say. Each key is declared here once; `site_file` reads them."""

import re
from dataclasses import dataclass
from datetime import time as TimeOfDay
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from agent.control import Home
from agent.history.settings import FileSettings
from rules.counter import MAX_MM_PER_HOUR
from rules.errors import BadInput
from rules.levels import Raised
from rules.movement import Criteria
from rules.readings import Kind
from rules.settings import REQUIRED, duration, setting
from rules.times import MINUTE, SECOND

DATABASE = "station.db"
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}
EVERY: dict[Kind, int] = {
    "gnss": MINUTE,
    "displacement": 10 * SECOND,
    "rain": MINUTE,
    "level": MINUTE,
    "power": MINUTE,
}

_GNSS = ("gnss",)
_RAIN = ("rain",)
_POLLED = ("displacement", "rain", "level", "power")


def _public_key(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}=", text):
        raise BadInput("not a public key; copy the 44 characters that `enroll` printed")
    return text


@dataclass(frozen=True, kw_only=True)
class Wired:
    port: str | None = setting(
        None, "A serial device, `tcp://HOST:PORT`, `gpsd://HOST:PORT` or `gpio:LINE`."
    )
    baud: int | None = setting(
        None,
        "Default: that of another device on the port or of the gauge's profile; "
        "otherwise 115200 for a receiver and 9600 for the rest.",
        low=300,
        high=4_000_000,
    )
    parity: Literal["none", "even", "odd"] | None = setting(None, "Default: none.")
    address: int | None = setting(
        None, "The Modbus unit. Default: the profile's, or 1.", low=0, high=255
    )


@dataclass(frozen=True, kw_only=True)
class Sensor(Wired, FileSettings):
    kind: Kind = setting(REQUIRED, "What it measures. `power` is battery volts, for health only.")
    unit: str | None = setting(
        None,
        "The unit of its values after `scale`: mm, cm, m, in or ft for rain and displacement, "
        "any word for a level.",
    )
    scale: float | None = setting(
        None, "Multiplies the register or, with no `port`, the column. Default: 1."
    )
    every: int | None = duration(
        None,
        "The time between readings at green. Default: 10s for displacement, otherwise 1m.",
        "100ms",
        "366d",
    )
    azimuth: float | None = setting(
        None,
        "The slide direction, in degrees from north. Without it, displacement is the horizontal "
        "distance from the first position.",
        low=0,
        high=360,
        kinds=_GNSS,
    )
    solution: str | None = setting(
        None, "The form of RTKLIB solutions that come without a header.", kinds=_GNSS
    )
    max_correction_age: int = duration(
        "30s", "Epochs with older corrections are left out.", "1s", "1h", kinds=_GNSS
    )
    register: int | None = setting(
        None, "The Modbus register, counted from 0.", low=0, high=65535, kinds=_POLLED
    )
    function: Literal["holding", "input"] | None = setting(
        None, "The kind of register. Default: holding.", kinds=_POLLED
    )
    type: Literal["u16", "i16", "u32", "i32", "f32"] | None = setting(
        None, "Default: i16, or u16 for rain.", kinds=_POLLED
    )
    word_order: Literal["high_first", "low_first"] | None = setting(
        None, "For 32-bit types. Default: high_first.", kinds=_POLLED
    )
    travel: tuple[float, ...] = setting(
        (), "The wire's two ends of travel, in `unit`, to warn of.", kinds=("displacement",)
    )
    low_volts: float = setting(11.8, "Below this the battery is a fault.", low=0, kinds=("power",))
    profile: str | None = setting(None, "A known gauge. Other keys override it.", kinds=_RAIN)
    mm_per_tip: float | None = setting(
        None, "For a reed switch, or a file that counts tips.", low=0.001, high=10, kinds=_RAIN
    )
    modulus: float | None = setting(
        None, "The mm at which the total wraps. Default: the register's width.", low=1, kinds=_RAIN
    )
    ceiling: float | None = setting(None, "The mm at which the total sticks.", low=1, kinds=_RAIN)
    clears_at: TimeOfDay | None = setting(
        None, "The local time at which the gauge clears its total each day.", kinds=_RAIN
    )
    max_mm_per_hour: float = setting(
        MAX_MM_PER_HOUR, "Heavier rain is refused, as a fault.", low=10, high=3000, kinds=_RAIN
    )
    movement: Criteria | None = setting(
        None, "Replaces the site's `movement` section.", kinds=("gnss", "displacement")
    )

    @property
    def interval(self) -> int:
        return self.every or EVERY[self.kind]

    @property
    def to_mm(self) -> float:
        """The factor from `unit` to millimetres. Levels keep their own unit."""
        return 1.0 if self.kind in ("level", "power") else MM_PER_UNIT[(self.unit or "mm").lower()]


@dataclass(frozen=True, kw_only=True)
class HandRule:
    name: str = setting(REQUIRED, "Shown in the alarm's reasons.")
    level: Raised = setting(REQUIRED, "The level while it holds.")
    when: tuple[str, ...] = setting(REQUIRED, "Conditions that must all hold.")


@dataclass(frozen=True, kw_only=True)
class Output(Wired):
    relay: Literal["waveshare", "coil", "lcus", "gpio"] = setting(REQUIRED, "The kind of relay.")
    channel: int = setting(0, "The relay's channel, counted from 0.", low=0, high=255)
    active_low: bool = setting(False, "For a GPIO relay that closes when its line is low.")
    level: Raised = setting("orange", "The lowest level at which it acts.")
    action: Literal["sound", "light", "hold"] = setting(
        "sound",
        "`sound` plays the siren patterns. `light` is on while the level lasts. "
        "`hold`, for a barrier, stays on until `clear`.",
    )
    fallback_after: int = duration(
        "60s", "At orange, sound unless delivery is confirmed within this time.", "0s", "1h"
    )


@dataclass(frozen=True, kw_only=True)
class Mqtt:
    url: str = setting(REQUIRED, "`mqtts://HOST:8883`, or `mqtt://HOST:1883` without TLS.")
    username: str | None = setting(None, "Default, with a password: the station's name.")
    password: str | None = setting(None, "Prefer `password_file`.")
    password_file: Path | None = setting(None, "A file that holds the password.")
    ca: Path | None = setting(None, "The authority to trust. Default: the system's.")
    certificate: Path | None = setting(None, "The client certificate, in PEM.")
    key: Path | None = setting(None, "Its private key, unless the certificate's file holds it.")
    batch: int = duration(
        "60s", "How long readings gather at green; `0s` sends each at once.", "0s", "24h"
    )


@dataclass(frozen=True, kw_only=True)
class Keys:
    """Public keys. With none, every remote change is refused."""

    hub: str | None = setting(None, "Signs receipts, models and `ack`.", parse=_public_key)
    operators: dict[str, str] = setting(
        dict, "By name. They sign settings, models and every command.", parse=_public_key
    )


@dataclass(frozen=True, kw_only=True)
class Page:
    listen: str = setting("127.0.0.1:8470", "The address and port of the station's page, or `off`.")
    language: str = setting("en", "The language for a browser that asks for none that we have.")
    texts: Path | None = setting(None, "A folder of text files that add or change languages.")


@dataclass(frozen=True, kw_only=True)
class Area:
    """Where the alarm applies, for CAP messages."""

    name: str | None = setting(None, "The place in words. Default: the station's name.")
    latitude: float | None = setting(None, "Of its centre.", low=-90, high=90)
    longitude: float | None = setting(None, "Of its centre.", low=-180, high=180)
    radius_km: float = setting(0.5, "Of the circle about it.", low=0, high=100)


@dataclass(frozen=True, kw_only=True)
class Retention:
    keep: int = duration("400d", "How long readings are kept once sent.", "1d", "36500d")
    max_mb: int = setting(2000, "The size to which the database is held.", low=1)


@dataclass(frozen=True, kw_only=True)
class Site(Home):
    station: str = setting(REQUIRED, "The station's name, used in MQTT topics.")
    timezone: ZoneInfo = setting(ZoneInfo("UTC"), "For files with no zone, and for display.")
    sensors: dict[str, Sensor] = setting(REQUIRED, "By name.")
    model: Path | None = setting(None, "A model from `mine`. A synced model replaces it.")
    rules: tuple[HandRule, ...] = setting((), "Rules written by hand.")
    events: Path | None = setting(None, "A table of dated landslides nearby, for the miner.")
    attributes: dict[str, str] = setting(
        dict, "Facts such as `lithology: shale`, for mining several sites together."
    )
    movement: Criteria = setting(Criteria, "The movement criteria, for every sensor.")
    fall_after: int = duration(
        "1h", "How long a cause must be clear before the level falls.", "0s", "30d"
    )
    siren: Output | None = setting(None, "The siren's relay.")
    outputs: dict[str, Output] = setting(dict, "Further relays, by name.")
    button: str | None = setting(
        None, "A push button, as `gpio:LINE`: press to silence, hold for 5 s to raise red."
    )
    confirm: Literal["hub", "broker"] = setting(
        "hub",
        "What holds the siren back at orange: the hub's receipt and then a person's `ack`, "
        "or the broker's acknowledgement alone.",
    )
    mqtt: Mqtt | None = setting(None, "The broker.")
    keys: Keys = setting(Keys, "Who may change the station from afar.")
    page: Page = setting(Page, "The page that the station serves.")
    area: Area = setting(Area, "Where the alarm applies, for CAP messages.")
    retention: Retention = setting(Retention, "What the database keeps.")

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: sensor.kind for name, sensor in self.sensors.items()}

    @property
    def wired(self) -> dict[str, Sensor]:
        return {name: sensor for name, sensor in self.sensors.items() if sensor.port}

    @property
    def relays(self) -> dict[str, Output]:
        return {**({"siren": self.siren} if self.siren else {}), **self.outputs}

    @property
    def database(self) -> Path:
        return self.data_dir / DATABASE
