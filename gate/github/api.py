"""The PyGithub connection, its retry policy and its errors.

`GithubRetry` is not used: it repeats a POST that may already have created a comment, and it cannot limit the total time
that a run waits for rate limits.
"""

import time
from collections.abc import Callable
from http import HTTPStatus

lazy from github import Auth, Github, GithubException
lazy from requests.exceptions import RetryError
lazy from urllib3 import Retry

from gate.errors import GateError

API_VERSION = "2022-11-28"
REQUEST_TIMEOUT_SECONDS = 20
BACKOFF_SECONDS = (0.5, 1.0, 2.0)  # the delay before each retry
RATE_LIMIT_TIMEOUT_SECONDS = 90.0  # the total for one run
DEFAULT_RATE_LIMIT_DELAY_SECONDS = 60.0  # GitHub's documented minimum for a response without a reset time
MIN_SECRET_LENGTH = 8
# PyGithub follows 301, but returns these responses as if the request had succeeded.
UNFOLLOWED_REDIRECTS = (302, 303, 307, 308)


class ApiError(GateError):
    """A failed request. `status` is None if it was rate-limited or received no valid response."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_access_denied(self) -> bool:
        """Includes 404, which GitHub returns for a resource that the token cannot read."""
        return self.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

    @property
    def is_not_found(self) -> bool:
        return self.status == HTTPStatus.NOT_FOUND

    @property
    def is_transient(self) -> bool:
        return self.status is None or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class RateLimitError(ApiError):
    def __init__(self, message: str, delay_seconds: float) -> None:
        super().__init__(f"{message} (rate-limited for another {delay_seconds:.0f} s)")
        self.delay_seconds = delay_seconds


class RedirectError(ApiError):
    """The request was redirected and had no effect, as happens to writes after a repository is renamed."""


class PlanLimitError(ApiError):
    """The repository's billing plan does not include the requested feature."""


class Api:
    def __init__(self, url: str, token: str) -> None:
        self.github = Github(
            base_url=url.rstrip("/"),
            auth=Auth.Token(token),
            user_agent="split-gate",
            api_version=API_VERSION,
            timeout=REQUEST_TIMEOUT_SECONDS,
            per_page=100,
            lazy=True,
            # With no retries left, a listed status raises RetryError.
            retry=Retry(total=0, status_forcelist=UNFOLLOWED_REDIRECTS, allowed_methods=None),
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self._token = token
        self._remaining_timeout = RATE_LIMIT_TIMEOUT_SECONDS

    def call[T](
        self, operation: str, request: Callable[[], T], find_created: Callable[[], T | None] | None = None
    ) -> T:
        """Call `request`, and retry after a transient error or a rate limit.

        A failed POST may still have taken effect, so `find_created` is called before each retry. If it returns an
        object, that object is the result.
        """
        for backoff_seconds in BACKOFF_SECONDS:
            try:
                return self.call_without_retry(operation, request)
            except RateLimitError as error:
                if error.delay_seconds > self._remaining_timeout:
                    raise
                self._remaining_timeout -= error.delay_seconds
                time.sleep(max(error.delay_seconds, backoff_seconds))
            except ApiError as error:
                if not error.is_transient:
                    raise
                time.sleep(backoff_seconds)
                if find_created and (created := find_created()) is not None:
                    return created
        return self.call_without_retry(operation, request)

    def call_without_retry[T](self, operation: str, request: Callable[[], T]) -> T:
        """Call `request`, and convert its failure to an ApiError that names `operation`, such as "get issue 7"."""
        try:
            return request()
        except GithubException as error:
            raise self._convert_exception(operation, error) from None
        except RetryError:
            message = f"GitHub redirected the request to {operation}"
            raise RedirectError(message, HTTPStatus.TEMPORARY_REDIRECT) from None
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            # A connection failure, a truncated body, or a URL on another host, which PyGithub does not follow.
            message = f"GitHub gave no valid response to the request to {operation} ({type(error).__name__})"
            raise ApiError(message) from None

    def _convert_exception(self, operation: str, error: GithubException) -> ApiError:
        server_message = ""
        if isinstance(error.data, dict):
            server_message = str(error.data.get("message") or "")
        message = f"GitHub answered {error.status} to the request to {operation}"
        if server_message:
            message += f": {redact_token(server_message, self._token).removesuffix('.')}"
        delay_seconds = _get_rate_limit_delay(error, server_message)
        if delay_seconds is not None:
            return RateLimitError(message, delay_seconds)
        if error.status == HTTPStatus.FORBIDDEN and "upgrade to github" in server_message.casefold():
            return PlanLimitError(message, error.status)
        return ApiError(message, error.status)


def redact_token(text: str, token: str) -> str:
    """Mask `token` in `text`, unless it is a placeholder so short that it would match ordinary words."""
    if len(token) < MIN_SECRET_LENGTH:
        return text
    return text.replace(token, "***")


def _get_rate_limit_delay(error: GithubException, server_message: str) -> float | None:
    """Return the seconds to wait before a retry, or None if `error` is not a rate limit."""
    if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    headers = error.headers or {}
    retry_after = headers.get("retry-after", "")
    if retry_after.isdigit():
        return float(retry_after)
    reset_time = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset_time.isdigit():
        return max(int(reset_time) - time.time(), 0) + 1
    if error.status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in server_message.casefold():
        return DEFAULT_RATE_LIMIT_DELAY_SECONDS
    return None
