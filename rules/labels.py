"""Names a feature's value Low, Medium or High."""

from itertools import pairwise
from math import inf

import msgspec
import numpy as np

from rules.errors import BadInput
from rules.readings import Floats, Ints

NAMES = {1: ("Low",), 2: ("Low", "High"), 3: ("Low", "Medium", "High")}


class Classes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value on a cut belongs to the class above it.

    Cuts are stored beside the centroids since they need not lie midway between them.
    """

    centroids: tuple[float, ...]
    cuts: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.centroids) not in NAMES or len(self.cuts) != len(self.centroids) - 1:
            raise BadInput("there must be one to three centroids, and a cut between each two")
        between = zip(self.cuts, pairwise(self.centroids), strict=True)
        if not all(below < cut <= above for cut, (below, above) in between):
            raise BadInput("centroids must rise, with each cut between its two centroids")

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[len(self.centroids)]

    def label(self, values: Floats) -> Ints:
        """Positions in `names`; -1 where the value is unknown."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, "right"))

    def bounds(self, name: str) -> tuple[float, float]:
        """A class holds the values in [low, high)."""
        if name not in self.names:
            raise BadInput(f"'{name}' is not one of its labels: {', '.join(self.names)}")
        position = self.names.index(name)
        return (-inf, *self.cuts)[position], (*self.cuts, inf)[position]
