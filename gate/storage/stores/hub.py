"""Dataset repositories on the Hugging Face Hub."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff, tqdm  # type: ignore[attr-defined]

from gate.contract.artifact import Json
from gate.contract.paths import is_glob
from gate.errors import GateError
from gate.storage.stores import errors
from gate.storage.stores.aliases import Store
from gate.storage.stores.downloads import Downloads
from gate.storage.stores.errors import NotFoundError, StoreError

MAX_RETRIES = 3
MAX_PAGES = 1000
FIRST_RETRY_SECONDS = 0.2


class HubTree:
    """One commit of the repository that `pattern` is in: `pinned_commit`, or the tip of the default branch."""

    def __init__(self, store: Store, downloads: Downloads, pattern: str, pinned_commit: str | None) -> None:
        self._store = store
        self._downloads = downloads
        self._display_path = store.format_path(pattern)
        self._pinned_commit = pinned_commit
        self._endpoint = (store.endpoint or constants.ENDPOINT).rstrip("/")
        self._token = False if store.anonymous else None
        self._prefix = store.url.removeprefix("hf://datasets/")
        segments = (self._prefix + pattern).split("/")
        self._repository = "/".join(segments[:2])
        if len(segments) < 3 or is_glob(self._repository):
            raise StoreError(self._display_path, "a Hub path is OWNER/DATASET/FILE, with wildcards only in FILE")

    @cached_property
    def _commit(self) -> str:
        revision = self._pinned_commit or "main"
        with self._use_library(self._display_path):
            response = self._request(f"{self._endpoint}/api/datasets/{quote(self._repository)}/revision/{revision}")
            if self._pinned_commit and response.status_code == 404:
                raise NotFoundError(self._display_path, "the Hub no longer has the recorded commit")
            hf_raise_for_status(response)
            return str(response.json()["sha"])

    def list_keys(self, directory: str) -> list[str]:
        url = f"{self._endpoint}/api/datasets/{quote(self._repository)}/tree/{self._commit}"
        if path := self._get_repository_path(directory):
            url += f"/{quote(path, safe='')}"
        url += "?recursive=true"
        keys: list[str] = []
        with self._use_library(self._display_path):
            for _ in range(MAX_PAGES):  # HfApi.list_repo_tree has no timeout
                response = self._request(url)
                if response.status_code == 404 and not keys:
                    return []
                hf_raise_for_status(response)
                paths = (entry["path"] for entry in response.json() if entry["type"] == "file")
                keys += [f"{self._repository}/{path}".removeprefix(self._prefix) for path in paths]
                if "next" not in response.links:
                    return keys
                url = response.links["next"]["url"]
        raise StoreError(self._display_path, f"the listing exceeds the limit of {MAX_PAGES:,} pages")

    def fetch_files(self, keys: Sequence[str]) -> list[Path]:
        commit = self._commit
        cache_directory = self._downloads.allocate_path()
        paths = []
        with self._downloads.track_progress(self._display_path, None) as add_bytes:

            class ProgressBar(tqdm):
                def __init__(self, *arguments: Any, **options: Any) -> None:
                    super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

                def update(self, n: float | None = 1) -> None:
                    add_bytes(int(n or 0))

            for key in keys:
                with self._use_library(self._store.format_path(key)):
                    path = hf_hub_download(
                        self._repository,
                        self._get_repository_path(key),
                        repo_type="dataset",
                        revision=commit,
                        cache_dir=cache_directory,
                        endpoint=self._endpoint,
                        token=self._token,
                        etag_timeout=self._store.timeout,
                        tqdm_class=ProgressBar,
                    )
                paths.append(Path(path).resolve())
        return paths

    def get_pin(self, key: str) -> Json:
        return {"commit": self._commit}

    def get_url(self) -> str:
        return self._store.url

    def _get_repository_path(self, key: str) -> str:
        return (self._prefix + key).removeprefix(self._repository).strip("/")

    def _request(self, url: str) -> httpx2.Response:
        return http_backoff(
            "GET",
            url,
            headers=build_hf_headers(token=self._token),
            timeout=self._store.timeout,
            max_retries=MAX_RETRIES,
            base_wait_time=FIRST_RETRY_SECONDS,
        )

    @contextmanager
    def _use_library(self, display_path: str) -> Iterator[None]:
        """Translate the library's errors, and override its global settings meanwhile.

        Its log has signed URLs, and its telemetry goes to the public Hub whatever the `endpoint`.
        """
        settings = {
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_ETAG_TIMEOUT": self._store.timeout,
            "HF_HUB_DOWNLOAD_TIMEOUT": self._store.timeout,
        }
        previous_settings = {name: getattr(constants, name) for name in settings}
        logger = logging.getLogger("huggingface_hub")
        previous_level = logger.level
        vars(constants).update(settings)
        logger.setLevel(logging.CRITICAL)
        try:
            yield
        except GateError:
            raise
        except RemoteEntryNotFoundError:
            raise NotFoundError(display_path, "no such file in this dataset") from None
        except Exception as error:
            raise StoreError(display_path, _describe_error(error)) from None
        finally:
            vars(constants).update(previous_settings)
            logger.setLevel(previous_level)


def _describe_error(error: BaseException) -> str:
    if isinstance(error, HfHubHTTPError | httpx2.HTTPStatusError):
        if error.response.status_code == 404:
            return "no such file or dataset; a private dataset needs HF_TOKEN"
        return errors.describe_status(error.response.status_code)
    if isinstance(error, httpx2.TimeoutException):
        return errors.TIMED_OUT
    if isinstance(error, httpx2.ConnectError):
        return errors.UNREACHABLE
    if isinstance(error, httpx2.TransportError) or re.match("Consistency check failed", str(error)):
        return errors.INCOMPLETE
    if error.__cause__:
        return _describe_error(error.__cause__)
    return errors.describe_unknown_error(error)
