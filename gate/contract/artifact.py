"""The artifact: what was done, as opposed to what is required."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

LOG_MEMBERS = ("supersedes", "test_uses", "used_rows", "removed_rows")  # append-only


@dataclass(frozen=True)
class Artifact:
    """A valid artifact. Each field has the JSON that schemas/artifact.schema.json describes under its name."""

    path: str  # as results name it
    id: str | None = None
    files: Mapping[str, Json] = field(default_factory=dict)
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    samples: Mapping[str, Json] = field(default_factory=dict)
    membership: Json | list[Json] | None = None
    splitter: Json | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    observed: Json | None = None
    preprocessing: list[Json] = field(default_factory=list)
    test_uses: list[Json] = field(default_factory=list)
    used_rows: list[Json] = field(default_factory=list)
    removed_rows: list[str] = field(default_factory=list)
    claims: list[Json] = field(default_factory=list)
    supersedes: list[Json] = field(default_factory=list)

    @property
    def digests(self) -> dict[str, str]:
        return {path: file["sha256"] for path, file in self.files.items()}

    @property
    def membership_sha256(self) -> str | None:
        """A digest of the inline lists, whatever their order."""
        if self.membership is None:
            return None
        splits = self.membership if isinstance(self.membership, list) else [self.membership]
        return _hash_json([{name: sorted(map(str, ids)) for name, ids in lists.items()} for lists in splits])

    @property
    def derived_id(self) -> str:
        """The id that `record` gives these files and lists."""
        return _hash_json([self.digests, self.membership_sha256])[:16]


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
