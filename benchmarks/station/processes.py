"""Runs a program, and reads what it has cost from the kernel."""

import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    wake_ups: int  # voluntary context switches, of the threads that are alive
    written_bytes: int  # that the kernel must send to the disk

    def since(self, before: "Cost") -> "Cost":
        return Cost._make(new - old for new, old in zip(self, before, strict=True))


class Process:
    """Its output goes to a pipe, so that it is not counted as written to the disk."""

    def __init__(
        self, command: Sequence[str | Path], folder: Path, environment: Mapping[str, str] = {}
    ) -> None:
        self._command = command
        self._folder = folder
        self._environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder), **environment}
        self._said: deque[bytes] = deque(maxlen=30)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._child = subprocess.Popen(
            self._command,
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        threading.Thread(target=self._said.extend, args=[self._child.stdout], daemon=True).start()

    def hang_up(self) -> None:
        self._child.send_signal(signal.SIGHUP)

    def stop(self, patience_s: float = 3) -> None:
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(patience_s)
        self._child.kill()
        self._child.wait()

    def wait_for(self, condition: Callable[[], object], what: str, seconds: float = 90) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._child.poll() is not None or time.monotonic() > deadline:
                said = b"".join(list(self._said)).decode(errors="replace")
                raise RuntimeError(f"{self._command[0]} gave no {what}. It last said:\n{said}")
            time.sleep(0.02)

    def cost(self) -> Cost:
        pid, wake_ups = self._child.pid, 0
        for status in Path(f"/proc/{pid}/task").glob("*/status"):
            with suppress(OSError):  # a thread that has just ended
                wake_ups += _number(status, "voluntary_ctxt_switches")
        cpu_s = time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
        written = _number(Path(f"/proc/{pid}/io"), "write_bytes")
        return Cost(time.monotonic(), cpu_s, wake_ups, written)

    def resident_mib(self, key: str = "VmRSS") -> float:
        """VmHWM is the peak."""
        return _number(Path(f"/proc/{self._child.pid}/status"), key) / 1024


def _number(file: Path, key: str) -> int:
    return int(re.findall(rf"(?m)^{key}:\s*(\d+)", file.read_text())[0])
