"""The socket to the rank in the JVM. Link.java describes its messages."""

import contextlib
import json
import os
import socket
import struct
import threading
from typing import Any

from spark_nccl._errors import CollectiveError

Fields = dict[str, Any]

_LENGTHS = struct.Struct(">ii")
_ENDED = "Cannot reach the rank: its call has ended."


class Link:
    def __init__(self, address: str) -> None:
        #: Held from a request to its reply, and across requests that belong together.
        self.turn = threading.RLock()
        self._sending = threading.Lock()
        # After a signal's handler has raised, a late reply would pass for the next request's.
        self._is_waiting = False
        self._pid = os.getpid()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.connect(address)
        self._reader = self._socket.makefile("rb")

    def is_own(self) -> bool:
        """Whether this is the process that connected, and not a fork of it."""
        return os.getpid() == self._pid

    def tell(self, op: str, payload: bytes = b"", /, **fields: object) -> None:
        """Sends a message that has no reply."""
        if not self.is_own():
            raise CollectiveError("Cannot use a rank in a process that its function has forked.")
        text = json.dumps({"op": op, **fields}).encode()
        with self._sending:
            try:
                self._socket.sendall(_LENGTHS.pack(len(text), len(payload)) + text)
                if payload:
                    self._socket.sendall(payload)
            except BaseException as error:
                # Nothing can follow half a message.
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_WR)
                if isinstance(error, OSError) and error.errno:
                    raise CollectiveError(_ENDED) from None
                raise

    def exchange(self, op: str, payload: bytes = b"", /, **fields: object) -> tuple[Fields, bytes]:
        """Makes a request, and returns the fields and the bytes of its reply."""
        with self.turn:
            if self._is_waiting:
                raise CollectiveError("Cannot use the rank: an earlier request did not finish.")
            self.tell(op, payload, **fields)
            self._is_waiting = True
            try:
                text, size = _LENGTHS.unpack(self._reader.read(_LENGTHS.size))
            except (ConnectionError, struct.error):
                raise CollectiveError(_ENDED) from None
            reply, data = json.loads(self._reader.read(text)), self._reader.read(size)
            self._is_waiting = False
        if len(data) < size:
            raise CollectiveError(_ENDED)
        if "invalid" in reply:
            raise ValueError(reply["invalid"])
        if "failure" in reply:
            raise CollectiveError(reply["failure"])
        return reply, data

    def ask(self, op: str, /, **fields: object) -> Fields:
        return self.exchange(op, **fields)[0]

    def finish(self, op: str, /, **fields: object) -> None:
        """Sends the last message, and waits until the rank has acted on it and hung up."""
        with contextlib.suppress(CollectiveError, OSError):
            self.tell(op, **fields)
            while self._socket.recv(1 << 16):
                pass
        self._is_waiting = False
        self._reader.close()
        self._socket.close()
