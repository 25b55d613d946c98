"""Draws the progress of a long call, in a notebook or on a terminal."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

from py4j.protocol import Py4JError

_INTERVAL = 0.25


@contextlib.contextmanager
def shown(status: Callable[[], str]) -> Iterator[None]:
    """Keeps one line up to date with ``status``, unless the output is a file or a pipe."""
    screen = _screen()
    if screen is None:
        yield
        return
    ended = threading.Event()
    drawer = threading.Thread(target=_draw, args=(status, screen, ended), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        ended.set()
        drawer.join(1)


def _screen() -> TextIO | None:
    # A notebook shows standard error as a warning.
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def _draw(status: Callable[[], str], screen: TextIO, ended: threading.Event) -> None:
    line = ""
    with contextlib.suppress(Py4JError):
        while not ended.wait(_INTERVAL):
            latest = status()
            if latest != line.rstrip():
                line = latest.ljust(len(line))
                print(line, end="\r", file=screen, flush=True)
    if line:
        print(" " * len(line), end="\r", file=screen, flush=True)
