"""A GNSS receiver on a live port."""

import time

from firmware_bridge.codecs import gpsd
from firmware_bridge.epoch import Epoch
from firmware_bridge.errors import DeviceError
from firmware_bridge.gnss import Decoder
from firmware_bridge.link import Link

_BLOCK_S = 0.5
_QUIET_S = 0.3  # an epoch that lacks its usual messages is handed over after this much silence
_GATHER_S = 0.025  # bytes that trickle in are read in batches; an epoch waits at most this long
_REST_PER_WORK = 9  # a flooded port gets a tenth of a core
_LEAST_REST_S = 0.02  # less stays owed, as a rest after each epoch would double the wake-ups
_CHUNK = 16_384
_REFUSED_IN_A_ROW = 3  # fewer may be line noise


class Receiver:
    """`silence_s` is how long a TCP stream may be silent before it is taken for dead."""

    def __init__(self, link: Link, solution: str | None = None, silence_s: float = 60.0) -> None:
        self._link = link
        self._decoder = Decoder(solution)
        self._silence_s = silence_s
        self._heard_at = 0.0
        self._rest_until = 0.0
        self._rested_at = 0.0  # when the work so far will have been paid for
        self._unsettled = False  # bytes have come since the line was last quiet
        self._refused_before = 0
        self._failure: DeviceError | None = None

    @property
    def noise_bytes(self) -> int:
        return self._decoder.noise_bytes

    @property
    def frames(self) -> dict[str, int]:
        return self._decoder.frames

    def read(self) -> list[Epoch]:
        """Epochs as soon as there are any, each once; none after about half a second."""
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        deadline = time.monotonic() + _BLOCK_S
        epochs: list[Epoch] = []
        try:
            while not epochs and time.monotonic() < deadline:
                epochs = self._listen(deadline)
        except DeviceError as error:
            self._rest_until = time.monotonic() + _BLOCK_S  # so that no caller can spin
            if not (epochs := self._decoder.flush()):
                raise
            self._failure = error
        if epochs:
            self._refused_before = self._decoder.refused
        elif self._decoder.refused - self._refused_before >= _REFUSED_IN_A_ROW:
            self._refused_before = self._decoder.refused
            raise DeviceError(f"{self._link.port}: {self._decoder.refusal}")
        return epochs

    def _listen(self, deadline: float) -> list[Epoch]:
        if (rest := min(self._rest_until, deadline) - time.monotonic()) > 0:
            time.sleep(rest)
        if self._rest_until > deadline:
            return []
        if not self._link.is_open:
            self._heard_at = time.monotonic()
            if self._link.scheme == "gpsd":
                device = "".join(self._link.port.partition("://")[2].partition("/")[1:])
                self._link.write(gpsd.watch(device.rstrip("/")))
        quiet_at = self._heard_at + _QUIET_S
        until = min(deadline, quiet_at) if self._unsettled else deadline
        if data := self._link.read(until - time.monotonic(), _CHUNK):
            return self._decode(data)
        now = time.monotonic()
        if self._unsettled and now >= quiet_at:
            self._unsettled = False
            return self._decoder.pause()
        if self._link.scheme != "serial" and now - self._heard_at > self._silence_s:
            self._link.close()  # a peer that lost power never says goodbye
            return self._decoder.flush()
        return []

    def _decode(self, data: bytes) -> list[Epoch]:
        started = time.thread_time()
        epochs = self._decoder.feed(data)
        complete = self._decoder.complete()
        rest = (time.thread_time() - started) * _REST_PER_WORK
        self._heard_at = time.monotonic()
        self._unsettled = not complete or self._decoder.pending_bytes > 0
        self._rested_at = max(self._rested_at, self._heard_at) + rest
        owed = self._rested_at - self._heard_at
        gather = 0 if epochs or complete else _GATHER_S
        self._rest_until = self._heard_at + max(gather, owed if owed > _LEAST_REST_S else 0)
        return epochs + complete
