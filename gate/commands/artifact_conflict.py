"""Merge the two sides of an artifact that has git's conflict markers."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from gate.contract.artifact import LOG_MEMBERS, Artifact, Json
from gate.contract.model import Contract
from gate.contract.read import ArtifactConflictError, parse_artifact
from gate.errors import InputError
from gate.storage.git.command import Git, GitError

CONFLICT = re.compile(
    r"^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n(?P<ancestor>.*?))?^={7}[^\n]*\n(?P<theirs>.*?)^>{7}[^\n]*$",
    re.MULTILINE | re.DOTALL,
)
INDEX_STAGES = {"ancestor": 1, "ours": 2, "theirs": 3}


@dataclass(frozen=True)
class ArtifactConflict:
    ours: Artifact
    theirs: Artifact
    ancestor: Artifact | None

    def merge_sides(self) -> tuple[Artifact, Artifact]:
        """Return each side with the logs, steps, bindings and inline lists of both."""
        ours, theirs = self.ours, self.theirs
        ancestor = self.ancestor or Artifact(ours.path)
        members: dict[str, Any] = {
            name: _merge_logs(getattr(ours, name), getattr(theirs, name)) for name in LOG_MEMBERS
        }
        members["preprocessing"] = _merge_entries(ours.preprocessing, theirs.preprocessing, ancestor.preprocessing)
        members["claims"] = _drop_repeated(
            _merge_entries(ours.claims, theirs.claims, ancestor.claims),
            lambda claim: (claim["report"], claim["text"], str(claim.get("occurrence"))),
        )
        return (
            replace(ours, splitter=_merge_splitters(ours.splitter, theirs.splitter), **members),
            replace(theirs, splitter=_merge_splitters(theirs.splitter, ours.splitter), **members),
        )

    def merge_membership(self) -> Json | list[Json] | None:
        """Return the inline lists with each side's additions and removals."""
        ours, theirs = self.ours.membership, self.theirs.membership
        ancestor = self.ancestor.membership if self.ancestor else None
        if ours is None or theirs in (ours, ancestor):
            return ours or theirs
        if theirs is None or ours == ancestor:
            return theirs or ours
        if isinstance(ours, dict) and isinstance(theirs, dict):
            return _merge_lists(ours, theirs, ancestor if isinstance(ancestor, dict) else {})
        if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            ancestors = ancestor if isinstance(ancestor, list) and len(ancestor) == len(ours) else [{}] * len(ours)
            return list(map(_merge_lists, ours, theirs, ancestors, strict=True))
        raise InputError(
            self.ours.path, "the sides of the merge conflict have other splits under `membership`; keep one"
        )


def read_conflict(contract: Contract, error: ArtifactConflictError) -> ArtifactConflict:
    """Read the sides from git's index or, once the markers have been staged or committed, from the file's text."""
    texts = {side: _read_stage(contract, stage) for side, stage in INDEX_STAGES.items()}
    if texts["ours"] is None or texts["theirs"] is None:
        texts = {side: _select_side(error.text, side) for side in INDEX_STAGES}
    try:
        ours, theirs = (parse_artifact(texts[side] or "", error.path) for side in ("ours", "theirs"))
        ancestor = parse_artifact(texts["ancestor"], error.path) if texts["ancestor"] else None
    except InputError as side_error:
        cause = f"a side of its merge conflict is no valid artifact ({side_error.cause}); restore it and merge again"
        raise InputError(error.path, cause, error.line) from None
    return ArtifactConflict(ours, theirs, ancestor)


def _read_stage(contract: Contract, stage: int) -> str | None:
    try:
        return Git(contract.paths.directory).run("cat-file", "blob", f":{stage}:./{contract.artifact_name}")
    except GitError:
        return None


def _select_side(text: str, side: str) -> str | None:
    """Return `text` with each conflict replaced by `side`; None if the markers do not show that side."""
    if any(match[side] is None for match in CONFLICT.finditer(text)):
        return None
    return CONFLICT.sub(lambda match: match[side], text)


def _serialize_entry(entry: object) -> str:
    return json.dumps(entry, sort_keys=True)


def _merge_logs[Entry](ours: Sequence[Entry], theirs: Sequence[Entry]) -> list[Entry]:
    """Return a log that has the entries of each side in their order, and common entries once."""
    matcher = SequenceMatcher(
        None, list(map(_serialize_entry, ours)), list(map(_serialize_entry, theirs)), autojunk=False
    )
    merged: list[Entry] = []
    for operation, our_start, our_end, their_start, their_end in matcher.get_opcodes():
        merged += ours[our_start:our_end]
        if operation != "equal":
            merged += theirs[their_start:their_end]
    return merged


def _merge_entries[Entry](ours: Sequence[Entry], theirs: Sequence[Entry], ancestor: Sequence[Entry]) -> list[Entry]:
    """Return the entries of both sides, except those of `ancestor` that either side removed."""
    old_keys, our_keys, their_keys = (set(map(_serialize_entry, entries)) for entries in (ancestor, ours, theirs))
    removed_keys = old_keys - (our_keys & their_keys)
    entries = [*ours, *(entry for entry in theirs if _serialize_entry(entry) not in our_keys)]
    return [entry for entry in entries if _serialize_entry(entry) not in removed_keys]


def _merge_lists(ours: Json, theirs: Json, ancestor: Json) -> Json:
    return {
        name: _merge_entries(ours.get(name, ()), theirs.get(name, ()), ancestor.get(name, ())) for name in ours | theirs
    }


def _merge_splitters(own: Json | None, other: Json | None) -> Json | None:
    """Where both sides extended one draw, keep the extensions of both."""

    def get_draw(splitter: Json) -> Json:
        return {key: value for key, value in splitter.items() if key not in ("extensions", "is_edited")}

    if not (own and other) or get_draw(own) != get_draw(other):
        return own
    extensions = _merge_entries(own.get("extensions", ()), other.get("extensions", ()), ())
    return other | own | ({"extensions": extensions} if extensions else {})


def _drop_repeated(entries: Iterable[Json], get_key: Callable[[Json], Hashable]) -> list[Json]:
    first_entries: dict[Hashable, Json] = {}
    for entry in entries:
        first_entries.setdefault(get_key(entry), entry)
    return list(first_entries.values())
