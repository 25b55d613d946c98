"""The one exception of this package."""


class CollectiveError(RuntimeError):
    """A call has failed, or cannot be made in this session.

    Bad arguments and bad rows raise PySpark's ``IllegalArgumentException`` instead.
    """

    def __init__(self, message: str, java_stack: str = "") -> None:
        super().__init__(message)
        #: The JVM's stack trace, with its causes, if the error came from there.
        self.java_stack = java_stack
