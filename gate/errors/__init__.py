"""Failures that stop an audit. A split that breaks its contract is a finding, never an exception."""

import os
import traceback


class GateError(Exception):
    """The gate could not do its work. The message is complete and meant for the user."""


class InputError(GateError):
    """A file cannot be used."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.path = path
        self.cause = cause
        self.line = line


class InvalidDocumentError(InputError):
    """Every issue in one contract or artifact, a line each."""

    def __init__(self, issues: list[InputError]) -> None:
        self.issues = sorted(issues, key=lambda issue: (issue.line or 0, issue.cause))
        first = self.issues[0]
        super().__init__(first.path, first.cause, first.line)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(map(str, self.issues)))


def as_gate_error(error: Exception, path: str) -> GateError:
    """Convert any exception to a message. `path` is the file that was being processed."""
    if isinstance(error, GateError):
        return error
    if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
        raise KeyboardInterrupt from None  # DuckDB wraps an interruption in a RuntimeError
    if os.environ.get("SPLIT_GATE_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, OSError) and error.strerror:
        return InputError(os.path.relpath(error.filename) if isinstance(error.filename, str) else path, error.strerror)
    cause = str(error).partition("\n")[0][:500]
    return InputError(path, f"split-gate failed ({type(error).__name__}: {cause}); SPLIT_GATE_DEBUG=1 shows where")
