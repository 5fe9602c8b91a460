"""Where work is done: `map` here, or `Workers.map` on a cluster."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

# With a cluster's, the inputs may be handles to what already lies on its workers.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
