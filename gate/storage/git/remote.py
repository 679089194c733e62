"""A repository on a server, and the timeout and retries of requests to it."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass, field

RETRY_DELAYS = (1.0, 4.0)  # seconds before each retry
READ_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(default=None, repr=False)

    @property
    def authorization(self) -> str | None:
        """The value of the HTTP header."""
        return f"Basic {self._credential}" if self.token else None

    @property
    def secrets(self) -> tuple[str, ...]:
        """The token in each encoding that is sent."""
        return (self._credential, self.token) if self.token else ()

    @property
    def _credential(self) -> str:
        return base64.b64encode(f"x-access-token:{self.token}".encode()).decode()


def redact_message(message: str, secrets: tuple[str, ...]) -> str:
    """Return the end of a server's `message` as one line, without `secrets`."""
    text = " ".join(message.split())
    for secret in secrets:
        text = text.replace(secret, "***")
    return text[-1000:]


def call_with_retries[Value](send_request: Callable[[], Value], is_transient: Callable[[Exception], bool]) -> Value:
    """Call `send_request` again after each of RETRY_DELAYS, while it raises an error that `is_transient`."""
    for delay in RETRY_DELAYS:
        try:
            return send_request()
        except Exception as error:
            if not is_transient(error):
                raise
        time.sleep(delay)
    return send_request()
