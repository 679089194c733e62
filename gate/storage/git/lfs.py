"""Git LFS: from a pointer to the data, which must have the pointer's digest."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit
lazy from concurrent.futures import ThreadPoolExecutor

lazy import requests

from gate.errors import InputError
from gate.storage.git.remote import READ_TIMEOUT_SECONDS, Remote, call_with_retries, redact_message

MAX_POINTER_BYTES = 1024
POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})\s+size ([0-9]{1,18})\s*")
MEDIA_TYPE = "application/vnd.git-lfs+json"
BATCH_SIZE = 100
MAX_CONCURRENT_DOWNLOADS = 8
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int
    path: str  # relative to the repository's root


def read_pointer(data: bytes, path: str) -> Pointer | None:
    match = POINTER.fullmatch(data)
    return Pointer(match[1].decode(), int(match[2]), path) if match else None


class LfsSource(Protocol):
    def resolve_pointers(self, targets: Mapping[Path, Pointer]) -> None:
        """Write to each target the data of its pointer, or raise InputError."""


@dataclass(frozen=True)
class LfsStore:
    """The objects that git-lfs has already downloaded into a local repository, or into its working tree."""

    git_directory: Path
    working_tree: Path

    def resolve_pointers(self, targets: Mapping[Path, Pointer]) -> None:
        for target, pointer in targets.items():
            if not self.copy_object(pointer, target):
                cause = "its Git LFS object is not downloaded; run `git lfs fetch` for that commit"
                raise InputError(pointer.path, cause)

    def copy_object(self, pointer: Pointer, target: Path) -> bool:
        """Return whether a local file has the digest of `pointer`, and was therefore copied to `target`."""
        stored = self.git_directory / "lfs/objects" / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid
        for source in (stored, self.working_tree / pointer.path):
            if source.is_file() and source.stat().st_size == pointer.size:
                with suppress(InputError), source.open("rb") as file:
                    _write_verified(pointer, iter(partial(file.read, CHUNK_BYTES), b""), target)
                    return True
        return False


@dataclass(frozen=True)
class _BatchItem:
    """The server's response for one object: a download URL, or an error."""

    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    error_code: int = 404
    error_message: str = ""


class _HttpError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}" if message else f"HTTP {status}")
        self.status = status


@dataclass(frozen=True)
class LfsServer:
    """The batch API of the repository's own server. `.lfsconfig` is never read: a change could point it anywhere."""

    remote: Remote
    fork_url: str | None = None

    def resolve_pointers(self, targets: Mapping[Path, Pointer]) -> None:
        with requests.Session() as session, ThreadPoolExecutor(MAX_CONCURRENT_DOWNLOADS) as pool:
            for batch in batched(targets.items(), BATCH_SIZE, strict=False):
                items = self._locate_objects(session, [pointer for _, pointer in batch])
                downloads = [
                    pool.submit(self._download_object, session, pointer, items[pointer.oid], target)
                    for target, pointer in batch
                ]
                for download in downloads:
                    download.result()

    def _locate_objects(self, session: requests.Session, pointers: Sequence[Pointer]) -> dict[str, _BatchItem]:
        """Return a download for each of `pointers` by oid, or raise InputError with the server's message."""
        items = self._request_batch(session, self.remote.url, pointers)
        missing = [pointer for pointer in pointers if items[pointer.oid].url is None]
        if missing and self.fork_url and self._has_remote_origin(self.fork_url):
            fork_items = self._request_batch(session, self.fork_url, missing)
            items |= {oid: item for oid, item in fork_items.items() if item.url or items[oid].error_code == 404}
        for pointer in missing:
            item = items[pointer.oid]
            if item.url:
                continue
            message = redact_message(item.error_message, self.remote.secrets) or "no message"
            if item.error_code == 404:
                raise InputError(pointer.path, f"the server lacks its Git LFS object ({message}); run `git lfs push`")
            raise InputError(pointer.path, f"the server refuses its Git LFS object ({item.error_code}: {message})")
        return items

    def _request_batch(self, session: requests.Session, url: str, pointers: Sequence[Pointer]) -> dict[str, _BatchItem]:
        objects = [{"oid": pointer.oid, "size": pointer.size} for pointer in pointers]
        response = self._send_request(
            session,
            pointers[0],
            "POST",
            url.rstrip("/").removesuffix(".git") + ".git/info/lfs/objects/batch",
            json={"operation": "download", "transfers": ["basic"], "objects": objects},
            headers={"Accept": MEDIA_TYPE, "Content-Type": MEDIA_TYPE, "Authorization": self.remote.authorization},
        )
        try:
            items = {document["oid"]: _parse_batch_item(document) for document in response.json()["objects"]}
        except ValueError, LookupError, TypeError, AttributeError:
            raise InputError(pointers[0].path, "the Git LFS server's response is not a batch response") from None
        return {pointer.oid: items.get(pointer.oid, _BatchItem()) for pointer in pointers}

    def _download_object(self, session: requests.Session, pointer: Pointer, item: _BatchItem, target: Path) -> None:
        assert item.url is not None
        if self._has_remote_origin(item.url):
            headers = {"Authorization": self.remote.authorization, **item.headers}
        else:  # some servers echo the credentials that they were given
            secrets = self.remote.secrets
            headers = {name: value for name, value in item.headers.items() if not any(s in value for s in secrets)}
        with self._send_request(session, pointer, "GET", item.url, headers=headers, stream=True) as response:
            try:
                _write_verified(pointer, response.iter_content(CHUNK_BYTES), target)
            except OSError as error:
                cause = f"its Git LFS download was interrupted ({type(error).__name__})"
                raise InputError(pointer.path, cause) from None

    def _send_request(
        self, session: requests.Session, pointer: Pointer, method: str, url: str, **options: Any
    ) -> requests.Response:
        def send_once() -> requests.Response:
            response = session.request(method, url, timeout=READ_TIMEOUT_SECONDS, **options)
            if response.ok:
                return response
            with response:
                raise _HttpError(response.status_code, _read_error_message(response))

        try:
            return call_with_retries(send_once, _is_transient)
        except _HttpError as error:
            cause = redact_message(str(error), self.remote.secrets)
        except OSError as error:
            cause = type(error).__name__  # its text has the URL, which is often signed
        raise InputError(pointer.path, f"its Git LFS object could not be downloaded ({cause})")

    def _has_remote_origin(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self.remote.url)[:2]


def _parse_batch_item(document: dict[str, Any]) -> _BatchItem:
    if download := (document.get("actions") or {}).get("download"):
        return _BatchItem(str(download["href"]), dict(download.get("header") or {}))
    error = document.get("error") or {}
    return _BatchItem(error_code=int(error.get("code", 404)), error_message=str(error.get("message", "")))


def _read_error_message(response: requests.Response) -> str:
    """Return the `message` of a Git LFS error response. Any other body may quote a signed URL."""
    try:
        return str(response.json()["message"])
    except ValueError, LookupError, TypeError:
        return ""


def _is_transient(error: Exception) -> bool:
    if isinstance(error, _HttpError):
        return error.status >= 500 or error.status == 429
    return isinstance(error, OSError)


def _write_verified(pointer: Pointer, chunks: Iterable[bytes], target: Path) -> None:
    if pointer.size > shutil.disk_usage(target.parent).free:
        raise InputError(pointer.path, f"its Git LFS object of {pointer.size:,} bytes does not fit on the disk")
    digest = hashlib.sha256()
    with target.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > pointer.size:
                break
        if (digest.hexdigest(), file.tell()) != (pointer.oid, pointer.size):
            raise InputError(pointer.path, "its Git LFS object does not match the pointer's digest and size")
