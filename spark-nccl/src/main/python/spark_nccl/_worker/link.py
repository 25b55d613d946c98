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
        try:
            with self._sending:
                self._socket.sendall(_LENGTHS.pack(len(text), len(payload)) + text)
                if payload:
                    self._socket.sendall(payload)
        except OSError:
            raise CollectiveError(_ENDED) from None

    def exchange(self, op: str, payload: bytes = b"", /, **fields: object) -> tuple[Fields, bytes]:
        """Makes a request, and returns the fields and the bytes of its reply."""
        with self.turn:
            self.tell(op, payload, **fields)
            try:
                text, size = _LENGTHS.unpack(self._reader.read(_LENGTHS.size))
                reply, data = json.loads(self._reader.read(text)), self._reader.read(size)
            except BaseException as error:
                # A reply that came later would be taken for the next request's.
                self.close()
                if isinstance(error, (OSError, struct.error)):
                    raise CollectiveError(_ENDED) from None
                raise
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
        with contextlib.suppress(CollectiveError, OSError, ValueError):
            self.tell(op, **fields)
            self._socket.recv(1, socket.MSG_PEEK)
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.close()
        self._socket.close()
