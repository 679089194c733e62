"""A DVC remote, read through the repository's pointers. `.dvc/config` is never read."""

import glob
import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from gate.contract.artifact import Json
from gate.contract.paths import PathResolver
from gate.contract.text import read_text
from gate.contract.tree import parse_json, parse_yaml
from gate.errors import InputError
from gate.storage.stores.errors import NotFoundError, StoreError
lazy from gate.storage.stores.bucket import Bucket, StoredObject

MAX_METADATA_BYTES = 1 << 28
HASH_PATTERN = re.compile(r"[0-9a-f]{32}(\.dir)?")
PIPELINE_PATTERNS = ("**/dvc.lock", "**/dvc.yaml")


@dataclass(frozen=True)
class Output:
    """A file or directory that DVC tracks."""

    md5: str
    is_legacy: bool  # from DVC 2, which has another layout and hashes text with LF line ends

    @property
    def remote_key(self) -> str:
        key = f"{self.md5[:2]}/{self.md5[2:]}"
        return key if self.is_legacy else f"files/md5/{key}"


def list_pointer_patterns(paths: PathResolver, pattern: str) -> list[str]:
    """Return the globs, relative to the contract, of every file that `find_outputs` may read."""
    root = paths.root.relative_to(paths.directory, walk_up=True)
    patterns = [*_list_dvc_file_patterns(pattern), *PIPELINE_PATTERNS]
    return [*_list_dvc_file_patterns(pattern), *((root / each).as_posix() for each in patterns)]


def find_outputs(paths: PathResolver, pattern: str) -> dict[str, Output]:
    """Return the outputs that are or contain a match of `pattern`, which starts at the contract or else at the root."""
    root_paths = replace(paths, directory=paths.root)
    matchers = [re.compile(glob.translate(prefix, recursive=True, seps="/")) for prefix in _list_prefixes(pattern)]
    for start in dict.fromkeys((paths, root_paths)):
        pointer_files = [name for each in _list_dvc_file_patterns(pattern) for name in start.list_matches(each)]
        candidates = [output for name in pointer_files for output in _read_dvc_file(start, name)]
        if not candidates or pattern != glob.escape(pattern):
            for name in root_paths.list_matches(PIPELINE_PATTERNS[0]):
                candidates += _read_lock_file(start, posixpath.relpath(paths.root / name, start.directory))
        outputs = {key: output for key, output in candidates if any(matcher.match(key) for matcher in matchers)}
        if outputs:
            return outputs
    return {}


class DvcTree:
    """The pointers are the pin, so there is no other version to read."""

    def __init__(self, bucket: Bucket, paths: PathResolver, pattern: str) -> None:
        self._bucket = bucket
        self._display_path = bucket.store.format_path(pattern)
        self._outputs = find_outputs(paths, pattern)
        if not self._outputs:
            cause = "no .dvc file or dvc.lock tracks this path; run `dvc add` and commit"
            raise NotFoundError(self._display_path, cause)

    @cached_property
    def _files(self) -> dict[str, Output]:
        files = {}
        for key, output in self._outputs.items():
            if not output.md5.endswith(".dir"):
                files[key] = output
                continue
            (path,) = self._download({key: output})
            for entry in parse_json(read_text(path, self._display_path, MAX_METADATA_BYTES), self._display_path):
                files[f"{key}/{entry['relpath']}"] = replace(output, md5=_parse_hash(entry, self._display_path))
        return files

    def list_keys(self, directory: str) -> list[str]:
        return [key for key in self._files if not directory or key.startswith(f"{directory}/")]

    def fetch_files(self, keys: Sequence[str]) -> list[Path]:
        for key in keys:
            if key not in self._files:
                cause = "DVC tracks no such file; name a file, or a glob of files"
                raise NotFoundError(self._bucket.store.format_path(key), cause)
        return self._download({key: self._files[key] for key in keys})

    def get_pin(self, key: str) -> Json:
        outputs = [self._files[key]] if key in self._files else self._outputs.values()
        return {"md5": " ".join(sorted(output.md5 for output in outputs))}

    def get_url(self) -> None:
        return None

    def _download(self, outputs: dict[str, Output]) -> list[Path]:
        objects: list[StoredObject] = []
        found = self._bucket.find_objects([output.remote_key for output in outputs.values()])
        for (key, output), stored_object in zip(outputs.items(), found, strict=True):
            if stored_object is None:
                cause = f"the remote has no object {output.remote_key}; run `dvc push`"
                raise StoreError(self._bucket.store.format_path(key), cause)
            objects.append(stored_object)
        paths = [path for _, path in self._bucket.download_objects(objects, self._display_path)]
        for (key, output), path in zip(outputs.items(), paths, strict=True):
            if not _has_md5(path, output):
                cause = f"the remote's object {output.remote_key} does not have that MD5, so it is corrupt"
                raise StoreError(self._bucket.store.format_path(key), cause)
        return paths


def _has_md5(path: Path, output: Output) -> bool:
    expected = output.md5.removesuffix(".dir")
    with path.open("rb") as file:
        if hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == expected:
            return True
        if not output.is_legacy:
            return False
        file.seek(0)
        digest = hashlib.md5(usedforsecurity=False)
        while chunk := file.read(1 << 20):  # DVC 2 converts line ends in chunks of this size
            digest.update(chunk.replace(b"\r\n", b"\n"))
        return digest.hexdigest() == expected


def _list_prefixes(pattern: str) -> list[str]:
    path = PurePosixPath(pattern)
    return [str(prefix) for prefix in (path, *path.parents) if prefix.name]


def _list_dvc_file_patterns(pattern: str) -> list[str]:
    prefixes = _list_prefixes(pattern)
    return [f"{prefix}/*.dvc" if prefix.endswith("**") else f"{prefix}.dvc" for prefix in prefixes]


def _read_dvc_file(paths: PathResolver, name: str) -> Iterator[tuple[str, Output]]:
    document = _read_mapping(paths, name)
    return _parse_outputs(paths, name, document, document.get("wdir", "."))


def _read_lock_file(paths: PathResolver, name: str) -> Iterator[tuple[str, Output]]:
    pipeline_name = posixpath.join(posixpath.dirname(name), "dvc.yaml")
    definitions = {}
    if paths.locate(pipeline_name).is_file():
        definitions = _get_mapping(_read_mapping(paths, pipeline_name), "stages")
    for stage_name, stage in _get_mapping(_read_mapping(paths, name), "stages").items():
        definition = _get_mapping(definitions, stage_name.partition("@")[0])
        working_directory = (_get_mapping(definition, "do") or definition).get("wdir", ".")
        yield from _parse_outputs(paths, name, stage, working_directory)


def _parse_outputs(paths: PathResolver, name: str, stage: Any, working_directory: Any) -> Iterator[tuple[str, Output]]:
    try:
        for entry in stage.get("outs") or ():
            if "md5" in entry:
                path = paths.directory / posixpath.dirname(name) / working_directory / entry["path"]
                output = Output(_parse_hash(entry, paths.format_path(name)), is_legacy="hash" not in entry)
                yield posixpath.relpath(path, paths.directory), output
    except AttributeError, KeyError, TypeError:
        raise InputError(paths.format_path(name), "`outs` must be a list of entries with `path` and `md5`") from None


def _parse_hash(entry: Json, display_path: str) -> str:
    md5 = str(entry["md5"])
    if not HASH_PATTERN.fullmatch(md5):
        raise InputError(display_path, "`md5` must be 32 hexadecimal digits")
    return md5


def _read_mapping(paths: PathResolver, name: str) -> Json:
    text = read_text(paths.resolve_file(name), paths.format_path(name), MAX_METADATA_BYTES)
    document = parse_yaml(text, paths.format_path(name), scalar=lambda event: event.value).value
    return document if isinstance(document, dict) else {}


def _get_mapping(parent: Json, name: str) -> Json:
    member = parent.get(name)
    return member if isinstance(member, dict) else {}
