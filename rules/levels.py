"""Levels, and the checks that call for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

Level = Literal["green", "unknown", "yellow", "orange", "red"]
Raised = Literal["yellow", "orange", "red"]
RANK: dict[Level, int] = {level: rank for rank, level in enumerate(get_args(Level))}

# Ordered so that "and" is the minimum and "or" the maximum.
CLEAR, UNKNOWN, HOLDS = 0, 1, 2
States = NDArray[np.int8]


@dataclass(frozen=True)
class Check:
    """A rule or a movement criterion, judged at each of an array of times."""

    key: str  # the same from one judgement to the next, and across restarts
    level: Raised
    sensors: tuple[str, ...]
    state: States
    reason: Callable[[int], str]  # plain words and numbers, for a position where it holds
