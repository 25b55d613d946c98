"""Words an exception for the driver."""

import traceback

from spark_nccl._worker.link import Link

# The rendezvous carries 8,000 characters of a failure.
_MESSAGE_CHARS = 2000
_TRACEBACK_CHARS = 5000


def report(link: Link, error: BaseException) -> None:
    """Fails the call on all ranks, and ends the link."""
    message = "".join(traceback.format_exception_only(error)).strip()[:_MESSAGE_CHARS]
    below = error.__traceback__ and error.__traceback__.tb_next
    stack = traceback.TracebackException(type(error), error, below)
    lines = [line[:_MESSAGE_CHARS] for line in stack.format()]
    text = f"{message}\n{''.join(lines)[-_TRACEBACK_CHARS:].strip()}"
    # The driver cuts a message where a Java stack begins.
    link.finish("failed", text=text.replace("\n\tat ", "\n    at "))
