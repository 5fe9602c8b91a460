"""Where each supported rain gauge keeps its running total."""

import struct
from dataclasses import dataclass
from typing import Literal

_FORMATS = {"u16": ">H", "i16": ">h", "u32": ">I", "i32": ">i", "f32": ">f"}
_LIMITS = {
    "u16": (2**16 - 1,),
    "i16": (2**15 - 1, -(2**15)),
    "u32": (2**32 - 1,),
    "i32": (2**31 - 1, -(2**31)),
    "f32": (),
}


@dataclass(frozen=True)
class Register:
    """One number in a Modbus device."""

    address: int  # of the unit on the bus
    register: int  # as on the wire, from 0
    function: Literal["holding", "input"] = "holding"
    type: Literal["u16", "i16", "u32", "i32", "f32"] = "u16"
    word_order: Literal["high_first", "low_first"] = "high_first"
    scale: float = 1.0

    @property
    def words(self) -> int:
        return 1 if self.type in ("u16", "i16") else 2

    def is_limit(self, value: float) -> bool:
        """Whether it is a number that devices commonly send in place of a measurement."""
        return round(value / self.scale) in _LIMITS[self.type]

    def decode(self, data: bytes) -> float:
        """The scaled number that `data` starts with."""
        if self.words == 2 and self.word_order == "low_first":
            data = data[2:4] + data[:2]
        return float(struct.unpack_from(_FORMATS[self.type], data)[0] * self.scale)


@dataclass(frozen=True)
class Profile:
    protocol: Literal["modbus", "rg15", "reed"]
    baud: int
    total: Register | None = None  # scaled to millimetres
    modulus_mm: float | None = None  # the total wraps to zero here
    ceiling_mm: float | None = None  # the total sticks here
    mm_per_tip: float | None = None
    unconfirmed: str = ""  # the facts above that have no primary source


def _sensecap(address: int) -> Profile:
    """From Seeed's wiki. The models differ only in their factory address."""
    total = Register(address, 0x14, "input", "u32", "high_first", 0.001)
    return Profile("modbus", 9600, total, modulus_mm=2**32 / 1000)


PROFILES: dict[str, Profile] = {
    # From DFRobot's own driver.
    "dfrobot-sen0575": Profile(
        "modbus",
        9600,
        Register(0xC0, 0x08, "input", "u32", "low_first", 0.0001),
        modulus_mm=2**32 / 10_000,
        mm_per_tip=0.2794,
    ),
    "sensecap-s700": _sensecap(20),
    "sensecap-s900": _sensecap(38),
    "sensecap-s1000": _sensecap(43),
    "renke-rs-yl": Profile(
        "modbus",
        4800,
        Register(1, 0x00, scale=0.1),
        modulus_mm=2**16 / 10,
        unconfirmed="the baud rate, address, register and scale have no source from the maker",
    ),
    "rika-rk400": Profile(
        "modbus",
        9600,
        Register(1, 0x00, scale=0.2),
        modulus_mm=2**16 / 5,
        mm_per_tip=0.2,
        unconfirmed="the address is a guess; the register and scale come from one user's driver",
    ),
    # From Hydreon's manual for firmware 1.000.
    "hydreon-rg15": Profile("rg15", 9600),
    "reed-switch": Profile(
        "reed",
        0,
        mm_per_tip=0.2794,
        unconfirmed="0.2794 mm a tip suits common hobby buckets; yours may differ",
    ),
}
