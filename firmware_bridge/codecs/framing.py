"""Cuts a receiver's byte stream into frames, whatever mix of protocols it holds."""

import re

from firmware_bridge.codecs.checksums import crc24q_holds, fletcher, running_sums, running_xor

PROTOCOLS = ("nmea", "ubx", "rtcm3", "rtklib", "gpsd", "comment")

# No text frame holds "$", a line end or a byte that starts a binary frame. So one that is still
# arriving cannot hide a later match, and the result does not depend on where a read ended.
# The last group to match names the protocol.
_FRAME = re.compile(
    rb"""
      \$ ( [ -\#%-)+-~]{5,250}+ ) \* ( [0-9A-Fa-f]{2} ) (?P<nmea>) (?:\r?\n)?
    | \xb5 (?P<ubx> b [\0-\xff]{3} [\0-\x0f] | (?: b [\0-\xff]{0,3} )? \Z )
    | \xd3 (?P<rtcm3> [\0-\3] [\0-\xff] | [\0-\3]? \Z )
    | \{ (?P<gpsd> "class": [ -\#%-~]{1,10240}+ ) [\r\n]
    | [%\#] (?P<comment> [\t -\#%-~]{0,500}+ ) [\r\n]
    | [0-9] (?P<rtklib> [0-9]{3} [-/,;|\t\ ] [-+0-9/:.,;|\t\ TZ]{20,500}+ ) [\r\n]
    """,
    re.VERBOSE,
)
_TEXT = b"\t" + bytes(range(32, 127))
_LONGEST_REPORT = 10_250  # gpsd's, whose sky views are long
_LONGEST_LINE = 510


class Framer:
    """Gives (protocol, frame) for each frame with a good checksum, and counts the rest as noise."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(PROTOCOLS, 0)
        self.noise_bytes = 0
        self.pending = b""  # at most one frame: about 10 kB

    def feed(self, data: bytes, *, final: bool = False) -> list[tuple[str, bytes]]:
        """With `final`, nothing is kept back to wait for its end."""
        buffer = self.pending + data
        frames = []
        counts, search = self.counts, _FRAME.search
        xors, sums = b"", None  # worked out for the whole buffer, once a frame needs them
        done = at = 0
        while match := search(buffer, at):
            protocol = match.lastgroup or ""
            start, end = match.span()
            if protocol == "nmea":
                frame, xors = match[1], xors or running_xor(buffer)
                good = xors[start] ^ xors[start + len(frame)] == int(match[2], 16)
            elif protocol == "ubx" or protocol == "rtcm3":
                end = start + _length(protocol, match[0])
                if end > len(buffer) and not final:
                    keep = start
                    break
                frame = buffer[start:end]
                if end > len(buffer):
                    good = False
                elif protocol == "ubx":
                    sums = sums or running_sums(buffer)
                    good = fletcher(sums, start + 1, end - 3) == (frame[-2], frame[-1])
                else:
                    good = crc24q_holds(frame)
            else:
                frame, good = buffer[start : end - 1], True
            if not good:
                at = start + 1
                continue
            if start > done:
                self._count_noise(buffer[done:start])
            counts[protocol] += 1
            frames.append((protocol, frame))
            done = at = end
        else:
            keep = len(buffer) if final else _unfinished_text(buffer, at)
        self._count_noise(buffer[done:keep])
        self.pending = buffer[keep:]
        return frames

    def unblock(self) -> list[tuple[str, bytes]]:
        """Gives up an unfinished frame if whole ones lie behind it: its start was false."""
        if self.pending[:1] not in (b"\xb5", b"\xd3"):
            return []
        behind = Framer().feed(self.pending, final=True)
        if all(protocol == "comment" for protocol, _ in behind):  # "#\n" turns up by chance
            return []
        return self.feed(b"", final=True)

    def _count_noise(self, skipped: bytes) -> None:
        self.noise_bytes += len(skipped.translate(None, b"\r\n"))


def _unfinished_text(buffer: bytes, at: int) -> int:
    """The earliest place, from `at`, where a text frame that has yet to end could start."""
    start = max(at, len(buffer) - _LONGEST_REPORT)
    start += len(buffer[start:].rstrip(_TEXT))
    line = max(start, len(buffer) - _LONGEST_LINE)
    report = buffer.find(b'{"class":', start)
    return line if report < 0 else min(line, report)


def _length(protocol: str, header: bytes) -> int:
    if protocol == "ubx":
        return 8 + int.from_bytes(header[4:6], "little")
    return 6 + int.from_bytes(header[1:3], "big")
