"""The exceptions of grd: one for each of the protocol's error codes, and one for the connection."""


class Error(Exception):
    """The base of them all, and what a newer daemon's unknown code becomes."""

    code: str = "unknown"
    """The protocol's name for this kind of error."""
    log: str = ""
    """The compiler's output, if it was the compiler that failed."""


class BadRequestError(Error):
    """The request makes no sense, such as an argument of the wrong type."""

    code = "bad_request"


class UnauthorizedError(Error):
    """The token is missing or wrong."""

    code = "unauthorized"


class ForbiddenError(Error):
    """This client may not do this: the array is read-only, say, or it takes an administrator."""

    code = "forbidden"


class NotFoundError(Error):
    """There is no such name, kernel, variable, device or setting."""

    code = "not_found"


class UnsupportedError(Error):
    """No device of this daemon can do this."""

    code = "unsupported"


class LimitError(Error):
    """A stated limit would be passed."""

    code = "limit"


class OutOfMemoryError(Error):
    """The arrays or buffers do not fit in a device, the host or the user's quota."""

    code = "out_of_memory"


class CompileError(Error):
    """The compiler refused the module."""

    code = "compile_failed"


class DeviceError(Error):
    """A device or library reported an error."""

    code = "failed"


class FaultError(Error):
    """A kernel crashed."""

    code = "fault"


class DeadlineError(Error, TimeoutError):
    """The work or the wait ran past its deadline."""

    code = "timeout"


class TaskInterruptedError(Error):
    """The work may have started, but its device, its borrower or the daemon stopped."""

    code = "interrupted"


class CancelledError(Error):
    """The task was cancelled before it ran, or the wait before it ended."""

    code = "cancelled"


class DependencyError(Error):
    """Something that this request needs has failed."""

    code = "dependency_failed"


class DisconnectedError(Error, ConnectionError):
    """There is no daemon, or the connection is lost or closed."""

    code = "disconnected"
