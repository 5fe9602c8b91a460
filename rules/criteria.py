"""The thresholds of the movement criteria, and what it is to meet one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rules.levels import Raised
from rules.readings import Bools
from rules.settings import duration, setting


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The `movement` section of the site file."""

    moving_mm_per_day: float = setting(
        3.0, "Sustained movement at this speed is yellow.", low=0.1, high=10_000
    )
    accelerating_mm_per_day: float = setting(
        10.0, "From this speed, accelerating movement is orange.", low=0.1, high=10_000
    )
    fast_mm_per_day: float = setting(
        48.0, "This speed is orange if steady, and red if accelerating.", low=1, high=100_000
    )
    very_fast_mm_per_day: float = setting(
        500.0, "This speed is red even if steady.", low=1, high=1_000_000
    )
    orange_angle: float = setting(
        80.0, "The tangent angle, in degrees, that acceleration needs for orange.", low=45, high=89
    )
    red_angle: float = setting(
        85.0, "The tangent angle, in degrees, that acceleration needs for red.", low=45, high=89
    )
    horizon: int = duration(
        "3d",
        "Acceleration is red once failure is forecast within this time, or three readings.",
        low="10m",
        high="365d",
    )
    least_mm: float = setting(
        20.0,
        "The least movement that can be red. Orange needs three quarters of it, yellow half.",
        low=1,
        high=10_000,
    )
    jump_mm: float = setting(
        100.0, "A jump this large, then silence, is orange.", low=5, high=100_000
    )
    gone_mm: float = setting(
        1000.0,
        "A confirmed step this large is red (on GNSS, only with other movement), and 60% of it "
        "orange.",
        low=20,
        high=100_000,
    )
    noise_mm: float | None = setting(
        None, "The standard deviation of readings at rest. Measured if unset.", low=0, high=10_000
    )
    creep_mm_per_day: float | None = setting(
        None, "The steady creep, for the tangent angle. Measured if unset.", low=0.01, high=10_000
    )

    @property
    def slowest(self) -> float:
        """The least speed that any criterion asks for."""
        return min(
            self.moving_mm_per_day,
            self.accelerating_mm_per_day,
            self.fast_mm_per_day,
            self.very_fast_mm_per_day,
        )


class Evidence(NamedTuple):
    """How large a movement must be for a level."""

    share: float  # of `least_mm`
    noises: float  # times the noise


EVIDENCE: dict[Raised, Evidence] = {
    "yellow": Evidence(0.5, 8.0),
    "orange": Evidence(0.75, 11.0),
    "red": Evidence(1.0, 13.0),
}


SUBSIDED = 2 / 3  # of a threshold; between the two, a criterion is neither met nor clear


class Finding(NamedTuple):
    """Where a criterion is met and, for such a position, why, with its sizes times a scale."""

    holds: Bools
    reason: Callable[[int, float], str]
