"""Sends what a function prints to the driver."""

import codecs
import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from spark_nccl._errors import CollectiveError
from spark_nccl._worker.link import Link

LIMIT = 100_000

_LINE_CHARS = 4000


class _Relay:
    """The lines of one call, up to the limit."""

    def __init__(self, link: Link, rank: int) -> None:
        self.link = link
        self._mark = f"[rank {rank}] "
        self._room = LIMIT

    def send(self, line: str) -> bool:
        """Returns whether the driver gets the line."""
        if self._room < 0:
            return False
        self._room -= len(line) + 1
        if self._room < 0:
            line = f"Its output has passed {LIMIT:,} characters. The executor's log has the rest."
        try:
            self.link.tell("print", text=f"{self._mark}{line}\n")
        except CollectiveError:
            return False
        return self._room >= 0


class _Stream(io.RawIOBase):
    """It lasts as long as the worker, since a logging handler may keep it for later calls."""

    def __init__(self, log: TextIO) -> None:
        self.relay: _Relay | None = None
        self._log = log
        self._pending = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.text = io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]

    def write(self, data: Any) -> int:  # noqa: ANN401
        if self.relay is None or not self.relay.link.is_own():
            return os.write(self.fileno(), data)
        with _lock:
            *lines, rest = (self._pending + self._decoder.decode(bytes(data))).split("\n")
            # A progress bar redraws its line.
            self._pending = rest[rest.rfind("\r", 0, -1) + 1 :]
            for line in lines:
                self._send(line.rstrip("\r").rpartition("\r")[2])
            if len(self._pending) > _LINE_CHARS:
                self.end_line()
        return len(data)

    def end_line(self) -> None:
        with _lock:
            line, self._pending = self._pending.rstrip("\r"), ""
            if line:
                self._send(line)

    def fileno(self) -> int:
        return self._log.fileno()

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """It stays open for later calls."""

    def _send(self, line: str) -> None:
        for start in range(0, max(len(line), 1), _LINE_CHARS):
            part = line[start : start + _LINE_CHARS]
            if self.relay is None or not self.relay.send(part):
                print(part, file=self._log)


_lock = threading.RLock()
_streams = _Stream(sys.stderr), _Stream(sys.stderr)


@contextlib.contextmanager
def relayed(link: Link, rank: int) -> Iterator[None]:
    relay = _Relay(link, rank)
    for stream in _streams:
        stream.relay = relay
    try:
        out, err = (stream.text for stream in _streams)
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            yield
    finally:
        for stream in _streams:
            stream.end_line()
            stream.relay = None
