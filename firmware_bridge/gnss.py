"""A GNSS receiver's bytes, in any mix of formats, as epochs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from firmware_bridge.codecs import gpsd, nmea, rtklib, ubx
from firmware_bridge.codecs.framing import Framer
from firmware_bridge.codecs.merging import Merger
from firmware_bridge.codecs.message import Message, Refused
from firmware_bridge.codecs.rtklib import SOLUTIONS
from firmware_bridge.epoch import Epoch, dated

__all__ = ["SOLUTIONS", "Decoder", "dated", "read_log", "read_with"]


class Decoder:
    """Never raises on input, and gives the same epochs however the input is cut up.

    `solution` is one of `SOLUTIONS`: the form of RTKLIB rows that come without a header.
    """

    def __init__(self, solution: str | None = None) -> None:
        self.refusal = ""  # why sound messages were last left out, and what to change
        self.refused = 0  # how many were
        self._malformed_bytes = 0
        self._framer = Framer()
        self._merger = Merger()
        solutions = rtklib.Solutions(solution)
        self._codecs: dict[str, Callable[[bytes], Message | None]] = {
            "nmea": nmea.decode,
            "ubx": ubx.decode,
            "rtcm3": lambda frame: None,
            "rtklib": solutions.decode,
            "comment": solutions.header,
            "gpsd": gpsd.Reports().decode,
        }

    @property
    def frames(self) -> dict[str, int]:
        """How many frames of each protocol have arrived."""
        return dict(self._framer.counts)

    @property
    def noise_bytes(self) -> int:
        """Bytes outside any frame, line ends aside, or in a frame that could not be read."""
        return self._framer.noise_bytes + self._malformed_bytes

    @property
    def pending_bytes(self) -> int:
        return len(self._framer.pending)

    def feed(self, data: bytes) -> list[Epoch]:
        """The epochs that have ended. The latest stays open, as more of it may follow."""
        return self._merge(self._framer.feed(data))

    def complete(self) -> list[Epoch]:
        """For a live port: the open epoch, if it has all that this receiver usually sends."""
        return self._close() if self._merger.is_complete else []

    def pause(self) -> list[Epoch]:
        """For a live port that has gone quiet: all that is held, except a half-sent frame."""
        return self._merge(self._framer.unblock()) + self._close()

    def flush(self) -> list[Epoch]:
        """At the end of a file or connection: all that is held."""
        return self._merge(self._framer.feed(b"\n", final=True)) + self._close()

    def _close(self) -> list[Epoch]:
        epoch = self._merger.close()
        return [epoch] if epoch else []

    def _merge(self, frames: list[tuple[str, bytes]]) -> list[Epoch]:
        epochs = []
        codecs, add = self._codecs, self._merger.add
        for protocol, frame in frames:
            try:
                message = codecs[protocol](frame)
            except Refused as refusal:
                self.refusal = str(refusal)
                self.refused += 1
            except ValueError:
                self._malformed_bytes += len(frame)
            else:
                if message and (epoch := add(message)):
                    epochs.append(epoch)
        return epochs


def read_log(path: str | Path, solution: str | None = None) -> Iterator[Epoch]:
    """The epochs of a log. Raises ValueError, naming the file, if it cannot be used."""
    return read_with(Decoder(solution), path)


def read_with(decoder: Decoder, path: str | Path) -> Iterator[Epoch]:
    """`read_log`, for a caller that wants the decoder's counts afterwards."""
    found = 0
    with Path(path).open("rb") as log:
        while True:
            chunk = log.read(65_536)
            epochs = decoder.feed(chunk) if chunk else decoder.flush()
            found += len(epochs)
            yield from epochs
            if not chunk:
                break
    if not found or decoder.refused > found:
        cause = decoder.refusal or (
            "no GNSS epochs; expected NMEA GGA or RMC, UBX NAV-PVT, NAV-HPPOSLLH or "
            "NAV-RELPOSNED, gpsd TPV, or RTKLIB solution rows with all their columns, in ASCII"
        )
        raise ValueError(f"{path}: {cause}")
