"""S3, GCS, Azure and mounted directories, through obstore."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import obstore
import obstore.store
from obstore import exceptions

from gate.contract.artifact import Json
from gate.storage.stores import errors
from gate.storage.stores.aliases import Store
from gate.storage.stores.downloads import Downloads
from gate.storage.stores.errors import NotFoundError, StoreError
from gate.storage.stores.trees import is_safe_key

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

MAX_RETRIES = 3
MAX_LISTED_OBJECTS = 1_000_000
THREAD_COUNT = 8
PART_BYTES = 16 << 20
CHUNK_BYTES = 1 << 20
REQUEST_TIMEOUT_FACTOR = 20  # a whole request may take this multiple of the store's `timeout`
# obstore ignores these variables once it is given any client option.
ALLOW_HTTP_VARIABLES = {"s3": "AWS_ALLOW_HTTP", "gcs": "GOOGLE_ALLOW_HTTP", "azure": "AZURE_ALLOW_HTTP"}
ENDPOINT_OPTIONS = {"s3": "endpoint", "gcs": "base_url", "azure": "endpoint"}
CHANGED = "the object was overwritten or deleted during the audit; run it again"


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    etag: str | None
    version: str | None = None

    @classmethod
    def from_metadata(cls, key: str, metadata: ObjectMeta) -> StoredObject:
        version = metadata["version"]
        if version == "null":  # what S3 reports while versioning is suspended
            version = None
        return cls(key, metadata["size"], metadata["e_tag"], version)

    def has_same_content(self, other: StoredObject) -> bool:
        """Azure quotes an ETag in a header, but not in a listing."""
        return self.size == other.size and (self.etag or "").strip('"') == (other.etag or "").strip('"')


class Bucket:
    """The objects under one store's URL. Each version of an object is downloaded once."""

    def __init__(self, store: Store, downloads: Downloads) -> None:
        self.store = store
        self._downloads = downloads
        self._downloaded: dict[tuple[str, str | None], tuple[StoredObject, Path]] = {}

    @cached_property
    def _client(self) -> obstore.store.ObjectStore:
        store = self.store
        if store.provider == "file":
            return obstore.store.from_url(store.url)
        config: Any = {}
        client_options: Any = {
            "read_timeout": timedelta(seconds=store.timeout),
            "timeout": timedelta(seconds=store.timeout * REQUEST_TIMEOUT_FACTOR),
            "allow_http": os.environ.get(ALLOW_HTTP_VARIABLES[store.provider], "").lower() in ("true", "1"),
        }
        if store.endpoint:
            override = os.environ.get("AWS_ENDPOINT_URL_S3", store.endpoint)  # obstore prefers it to any option
            if store.provider == "s3" and override.rstrip("/") != store.endpoint.rstrip("/"):
                raise StoreError(store.format_path(""), "AWS_ENDPOINT_URL_S3 contradicts its `endpoint`; unset one")
            config[ENDPOINT_OPTIONS[store.provider]] = store.endpoint.rstrip("/")
            client_options["allow_http"] = store.endpoint.startswith("http:")
        if store.region:
            config["region"] = store.region
        if store.anonymous:
            config["skip_signature"] = True
        return obstore.store.from_url(
            store.url, config=config, client_options=client_options, retry_config={"max_retries": MAX_RETRIES}
        )

    def list_objects(self, directory: str) -> dict[str, StoredObject]:
        objects: dict[str, StoredObject] = {}
        display_path = self.store.format_path(directory)
        with self._translate_errors(directory):
            entry_count = 0
            for page in obstore.list(self._client, directory or None, chunk_size=1000):
                objects |= {entry["path"]: StoredObject.from_metadata(entry["path"], entry) for entry in page}
                entry_count += len(page)
                if entry_count > MAX_LISTED_OBJECTS:
                    raise StoreError(display_path, f"the listing exceeds the limit of {MAX_LISTED_OBJECTS:,} objects")
                if entry_count > 2 * len(objects):  # a file and a directory marker can share a key
                    raise StoreError(display_path, "the store's listing repeats its pages")
        # Consoles and Hadoop create an empty object for each directory.
        directories = {directory, *(str(parent) for key in objects for parent in Path(key).parents)}
        return {key: each for key, each in objects.items() if each.size or key not in directories}

    def find_object(self, key: str, version: str | None = None) -> StoredObject | None:
        options: GetOptions = {"head": True}
        if version:
            options["version"] = version
        with self._translate_errors(key):
            try:
                return StoredObject.from_metadata(key, obstore.get(self._client, key, options=options).meta)
            except FileNotFoundError:
                return None
            except exceptions.GenericError as error:
                if version and _find_status(error) in (400, 405):  # not a version id, or a delete marker's
                    return None
                raise

    def find_objects(self, keys: Sequence[str]) -> list[StoredObject | None]:
        with ThreadPoolExecutor(THREAD_COUNT) as executor:
            return list(executor.map(self.find_object, keys))

    def download_objects(
        self, objects: Sequence[StoredObject], display_path: str, *, by_version: bool = False
    ) -> list[tuple[StoredObject, Path]]:
        """Return each object, with the version id that a listing omits, and its local copy.

        Reading `by_version` needs a permission of its own, so the current version is read by its ETag alone.
        """
        pending = {each: self._downloads.allocate_path() for each in objects if _get_id(each) not in self._downloaded}
        total_bytes = sum(each.size for each in pending)
        with self._downloads.track_progress(display_path, total_bytes) as add_bytes:
            executor = ThreadPoolExecutor(THREAD_COUNT)
            try:
                parts = []
                for each, path in pending.items():
                    path.touch()
                    for start in range(0, each.size or 1, PART_BYTES):
                        part = executor.submit(self._download_part, each, start, path, by_version, add_bytes)
                        parts.append((each, part))
                versions = {each: part.result() for each, part in parts}
            finally:
                executor.shutdown(cancel_futures=True)
        for each, path in pending.items():
            self._downloaded[_get_id(each)] = (replace(each, version=versions[each]), path)
        return [self._downloaded[_get_id(each)] for each in objects]

    def _download_part(
        self, expected: StoredObject, start: int, path: Path, by_version: bool, add_bytes: Callable[[int], None]
    ) -> str | None:
        """Write the bytes from `start` to the same offset of `path`, and return the object's version id."""
        end = min(start + PART_BYTES, expected.size)
        display_path = self.store.format_path(expected.key)
        options: GetOptions = {}
        if by_version and expected.version:
            options["version"] = expected.version  # without If-Match, which SeaweedFS applies to the latest version
        elif expected.etag:
            options["if_match"] = expected.etag
        if expected.size > PART_BYTES:
            options["range"] = (start, end)
        with path.open("r+b") as file, self._translate_errors(expected.key):
            try:
                response = obstore.get(self._client, expected.key, options=options)
            except FileNotFoundError:
                raise StoreError(display_path, CHANGED) from None
            received = StoredObject.from_metadata(expected.key, response.meta)
            if not received.has_same_content(expected):  # some servers ignore If-Match
                raise StoreError(display_path, CHANGED)
            file.seek(start)
            for chunk in response.stream(CHUNK_BYTES):
                add_bytes(file.write(chunk))
            if file.tell() != end:
                raise StoreError(display_path, errors.INCOMPLETE)
        return received.version

    @contextmanager
    def _translate_errors(self, key: str) -> Iterator[None]:
        display_path = self.store.format_path(key)
        if key and not is_safe_key(key):
            raise StoreError(display_path, "this key has an empty, `.` or `..` segment, or a special character")
        try:
            yield
        except (exceptions.BaseError, ValueError, FileNotFoundError) as error:
            raise StoreError(display_path, _describe_error(error)) from None


class BucketTree:
    """The current objects or, if there are `pins`, only those versions."""

    def __init__(self, bucket: Bucket, display_path: str, pins: Mapping[str, Json]) -> None:
        self._bucket = bucket
        self._display_path = display_path
        self._is_pinned = bool(pins)
        self._known = {
            key: StoredObject(key, pin.get("size", -1), pin.get("etag"), pin.get("version"))
            for key, pin in pins.items()
        }
        self._fetched: dict[str, StoredObject] = {}

    def list_keys(self, directory: str) -> list[str]:
        if self._is_pinned:
            return list(self._known)
        objects = self._bucket.list_objects(directory)
        self._known |= objects
        return list(objects)

    def fetch_files(self, keys: Sequence[str]) -> list[Path]:
        with ThreadPoolExecutor(THREAD_COUNT) as executor:
            objects = list(executor.map(self._find_pinned if self._is_pinned else self._find_current, keys))
        downloads = self._bucket.download_objects(objects, self._display_path, by_version=self._is_pinned)
        for key, (downloaded, _) in zip(keys, downloads, strict=True):
            self._fetched[key] = self._known[key] if self._is_pinned else downloaded
        return [path for _, path in downloads]

    def get_pin(self, key: str) -> Json:
        if key not in self._fetched:
            return {}  # a table's directory, whose own version identifies its immutable objects
        members = asdict(self._fetched[key])
        return {name: value for name, value in members.items() if name != "key" and value is not None}

    def get_url(self) -> str:
        return self._bucket.store.url

    def _find_current(self, key: str) -> StoredObject:
        current = self._known.get(key) or self._bucket.find_object(key)
        if current is None:
            raise NotFoundError(self._bucket.store.format_path(key), "no such object; name a file, or a glob of files")
        return current

    def _find_pinned(self, key: str) -> StoredObject:
        pinned = self._known.get(key)
        if pinned and pinned.etag:  # a size alone does not identify a version
            current = self._bucket.find_object(key)
            if current and current.has_same_content(pinned):
                return replace(pinned, version=None)
            earlier = pinned.version and self._bucket.find_object(key, pinned.version)
            if earlier and earlier.has_same_content(pinned):
                return pinned
        raise NotFoundError(self._bucket.store.format_path(key), "the store no longer has the recorded version")


def _get_id(stored_object: StoredObject) -> tuple[str, str | None]:
    return stored_object.key, stored_object.etag


def _find_status(error: Exception) -> int | None:
    match = re.search(r"status code: (\d{3})", str(error))
    return int(match[1]) if match else None


def _describe_error(error: Exception) -> str:
    message = str(error)
    if isinstance(error, exceptions.PreconditionError):
        return CHANGED
    is_expired = re.search("<Code>(ExpiredToken|InvalidToken|TokenRefreshRequired)<", message)
    if is_expired or isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError):
        return errors.ACCESS_DENIED
    if re.search("latest/api/token|security-credentials|token request|AssumeRoleWithWebIdentity", message):
        return "no credentials were found; set the provider's environment variables, or `anonymous: true`"
    if "redirect without LOCATION" in message:
        return "the bucket is in another region; set the store's `region`"
    if status := _find_status(error):
        if status == 404:
            return "no such bucket; check the store's `url`"
        if status == 400:  # the answer to a HEAD request has no body that could say more
            return f"{errors.describe_status(status)}; the credentials may have expired, or `region` may be wrong"
        return errors.describe_status(status)
    if re.search("TimedOut|Timeout|timed out", message):
        return errors.TIMED_OUT
    if "kind: Connect" in message:
        return errors.UNREACHABLE
    if re.search("Incomplete|UnexpectedEof|kind: (Body|Decode|Interrupted)", message):
        return errors.INCOMPLETE
    if "BadScheme" in message:
        return "the endpoint is not HTTPS; set it as the store's `endpoint` to allow that"
    return errors.describe_unknown_error(error)
