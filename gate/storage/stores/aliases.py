"""The operator's definitions of the stores that contracts may name."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gate.contract.text import read_text
from gate.contract.tree import parse_yaml
from gate.errors import InputError
from gate.storage.stores.errors import StoreError
from gate.text.phrases import join_words, suggest_name

MAX_FILE_BYTES = 1 << 20
ALIAS_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
PROVIDER_BY_SCHEME = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    "gs": "gcs",
    **dict.fromkeys(("az", "abfs", "abfss"), "azure"),
    "hf": "hub",
    "file": "file",
}
# The type of each option, its description, and the providers on which it has no effect.
OPTIONS: dict[str, tuple[tuple[type, ...], str, tuple[str, ...]]] = {
    "url": ((str,), "a URL", ()),
    "endpoint": ((str,), "a URL", ("file",)),
    "region": ((str,), "text", ("gcs", "azure", "hub", "file")),
    "layout": ((str,), "dvc", ("hub",)),
    "examples": ((bool,), "true or false", ()),
    "anonymous": ((bool,), "true or false", ("file",)),
    "timeout": ((int, float), "a positive number of seconds", ("file",)),
}


@dataclass(frozen=True)
class Store:
    """Picklable, and free of credentials: those come from the environment of the process that reads."""

    alias: str
    url: str
    endpoint: str | None = None
    region: str | None = None
    layout: str | None = None
    examples: bool = False  # whether results and artifacts may have values from this store
    anonymous: bool = False
    timeout: float = 15  # seconds without a byte, for each attempt

    @property
    def provider(self) -> str:
        return PROVIDER_BY_SCHEME[self.url.partition("://")[0]]

    def format_path(self, key: str) -> str:
        return f"{self.alias}://{key}"


def read_stores(path: Path) -> dict[str, Store]:
    if not path.is_file():
        raise StoreError(str(path), "no such stores file; correct --stores or SPLIT_GATE_STORES")
    return parse_stores(read_text(path, str(path), MAX_FILE_BYTES), str(path))


def parse_stores(text: str, display_path: str) -> dict[str, Store]:
    """Errors quote no value, since a value may be a misplaced credential."""
    try:
        tree = parse_yaml(text, display_path)
    except InputError as error:
        raise StoreError(display_path, error.cause, error.line) from None
    if tree.value is None:
        return {}
    if not isinstance(tree.value, dict):
        raise StoreError(display_path, "expected a mapping of aliases, such as `lake: {url: s3://bucket/prefix/}`")
    stores = {}
    for alias, options in tree.value.items():
        try:
            stores[alias] = _parse_store(alias, options)
        except ValueError as error:
            raise StoreError(display_path, f"{alias}: {error}", tree.lines.get((alias,))) from None
    return stores


def _parse_store(alias: str, options: Any) -> Store:
    if not ALIAS_PATTERN.fullmatch(alias):
        raise ValueError("an alias starts with a letter, and has only letters, digits, _ and -")
    if not isinstance(options, dict) or "url" not in options:
        raise ValueError("needs a `url`, as in {url: s3://bucket/prefix/}")
    for name, value in options.items():
        if name not in OPTIONS:
            hint = suggest_name(name, OPTIONS) or "; credentials belong in the provider's environment variables"
            raise ValueError(f'unknown key "{name}"{hint}')
        types, description, _ = OPTIONS[name]
        is_valid = type(value) in types and (name != "layout" or value == "dvc") and (name != "timeout" or value > 0)
        if not is_valid:
            raise ValueError(f"`{name}` must be {description}")
    url = options["url"]
    if url.startswith("/"):
        url = Path(url).as_uri()
    _validate_url("url", url, list(PROVIDER_BY_SCHEME))
    if "endpoint" in options:
        _validate_url("endpoint", options["endpoint"], ["https", "http"])
    store = Store(alias, **options | {"url": url.removesuffix("/") + "/"})
    for name in options:
        if store.provider in OPTIONS[name][2]:
            raise ValueError(f"`{name}` has no effect on this kind of store")
    if store.provider == "hub" and not store.url.startswith("hf://datasets/"):
        raise ValueError("the `url` of a Hub store starts with hf://datasets/")
    return store


def _validate_url(name: str, url: str, schemes: list[str]) -> None:
    if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ValueError(f"`{name}` must start with {join_words((f'{scheme}://' for scheme in schemes), 'or')}")
    user_information, separator, _ = url.partition("://")[2].rpartition("@")
    is_azure_container = url.startswith("abfs") and ":" not in user_information
    if "?" in url or (separator and not is_azure_container and not url.startswith("file:")):
        raise ValueError(f"`{name}` cannot have a query or a login; set the provider's environment variables")
    if not url.startswith("file:") and not urlsplit(url).netloc:
        raise ValueError(f"`{name}` has no bucket or host")
