"""Store failures. A client library's own message can quote a signed URL or a response, so it is never shown whole."""

import importlib.util
import os
import re

from gate.errors import InputError

SECRET_VARIABLE_PATTERN = re.compile("KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|SAS", re.IGNORECASE)
MIN_SECRET_LENGTH = 4
ACCESS_DENIED = "access was denied; the credentials are missing, expired or lack read permission"
TIMED_OUT = "the store did not answer within the timeout"
INCOMPLETE = "the response was incomplete"
UNREACHABLE = "the store could not be reached; check its `endpoint`"


class StoreError(InputError):
    """A store cannot supply a table. The message has no credential and no value from the data."""


class NotFoundError(StoreError):
    """The store lacks an object, or the pinned version of a table."""


def require_extra(extra: str, module_names: list[str], display_path: str) -> None:
    for module_name in module_names:
        if importlib.util.find_spec(module_name) is None:
            raise StoreError(display_path, f"reading this needs {module_name}: pip install 'split-gate[{extra}]'")


def describe_status(status: int) -> str:
    if status in (401, 403):
        return f"{ACCESS_DENIED} (HTTP {status})"
    return f"the store answered with HTTP {status}"


def describe_unknown_error(error: BaseException) -> str:
    """Return the message of `error` up to any quotation, query string or markup, without secrets."""
    message = str(error)
    secrets = [value for name, value in os.environ.items() if SECRET_VARIABLE_PATTERN.search(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            message = message.replace(secret, "***")
    start = re.split(r"""[\n<?"'`{]|\w+://""", message, maxsplit=1)[0]
    return f"the store's client failed with {type(error).__name__}: {start[:200].rstrip(' :(')}"
