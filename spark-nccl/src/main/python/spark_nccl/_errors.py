"""The one exception of this package."""


class CollectiveError(RuntimeError):
    """A call has failed, or cannot be made in this session.

    Bad arguments and bad rows raise PySpark's ``IllegalArgumentException`` instead.
    """

    def __init__(self, message: str, java_stack: str = "") -> None:
        super().__init__(message)
        #: The JVM's stack trace, with its causes, if the error came from there.
        self.java_stack = java_stack


def from_java(class_name: str, message: str, stack: str) -> CollectiveError | None:
    """Returns the error that stands for a JVM exception, or None if PySpark's own does."""
    if class_name not in ("io.sparknccl.CollectiveException", "java.lang.IllegalStateException"):
        return None
    return CollectiveError(message.split("\n\tat ")[0], stack)
