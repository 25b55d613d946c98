"""Shows a long call's progress, in a notebook or on a terminal, and what its ranks print."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

_INTERVAL = 0.25


@contextlib.contextmanager
def shown(status: Callable[[], str], interval: float = _INTERVAL) -> Iterator[None]:
    """Keeps one line up to date with ``status``, unless the output is a file or a pipe."""
    screen, line = _screen(), ""
    if screen is None:
        yield
        return

    def draw(latest: str) -> None:
        nonlocal line
        if latest != line.rstrip():
            line = latest.ljust(len(line))
            print(line, end="\r", file=screen, flush=True)

    try:
        with _repeated(lambda: draw(status()), interval):
            yield
    finally:
        draw("")


@contextlib.contextmanager
def printed(
    take: Callable[[], str],
    take_last: Callable[[], str] | None = None,
    interval: float = _INTERVAL,
) -> Iterator[None]:
    """Prints the text that ``take`` gives, as it comes."""
    screen = sys.stdout

    def show(source: Callable[[], str]) -> None:
        if text := source():
            print(text, end="", file=screen, flush=True)

    try:
        with _repeated(lambda: show(take), interval):
            yield
    finally:
        with contextlib.suppress(Exception):
            show(take_last or take)


@contextlib.contextmanager
def _repeated(look: Callable[[], None], interval: float) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(interval):
            # Whatever breaks a look also fails the call, which reports it.
            with contextlib.suppress(Exception):
                look()

    follower = threading.Thread(target=repeat, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join(1)


def _screen() -> TextIO | None:
    # A notebook shows standard error as a warning.
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
