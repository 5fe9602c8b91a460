"""Runs the miner's maps on the workers of a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from rules.errors import BadInput

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    client: Any

    def load(self, function: Callable[[Any], Any], sources: Sequence[Any]) -> list[Any]:
        """Handles to `function(source)`, for `map`. The results stay on the workers.

        If a worker dies, Dask makes its results again elsewhere, from their sources.
        """
        shared = self.client.submit(_same, function, pure=False)  # sent once, not with each task
        return list(self.client.map(_apply, [shared] * len(sources), list(sources), pure=False))

    def map(self, function: Callable[[Any], Result], sources: Sequence[Any]) -> Iterator[Result]:
        """Like the built-in `map`, over values, such as site files, or over handles from `load`."""
        pending = deque(self.load(function, sources))
        while pending:
            yield pending.popleft().result()


@contextmanager
def connect(address: str, timeout_s: float = 30) -> Iterator[Workers]:
    """Joins a running scheduler, such as `tcp://127.0.0.1:8786`."""
    try:
        client: Any = Client(address, timeout=timeout_s, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise BadInput(f"{address}: no Dask scheduler answers there: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout_s)
        except TimeoutError:
            raise BadInput(f"{address}: the scheduler has no workers") from None
        try:
            yield Workers(client)
        except KilledWorker:
            raise BadInput(
                f"{address}: the same task ended one worker after another. "
                "Give the workers more memory, or split the input into smaller files"
            ) from None


def _same(value: Result) -> Result:
    return value


def _apply(function: Callable[[Any], Result], source: Any) -> Result:
    return function(source)
