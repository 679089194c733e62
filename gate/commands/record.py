"""Write the artifact from what is measured now, keeping the chain of earlier records."""

import json
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import cached_property

import duckdb

import gate
from gate.commands.artifact_conflict import read_conflict
from gate.commands.committed_split import CommittedSplit, add_samples, find_artifact_commit, open_committed_split
from gate.commands.files import write_atomically
from gate.commands.lock import lock_artifact
from gate.contract.artifact import Artifact, Json
from gate.contract.model import ChangePolicy, Contract
from gate.contract.read import ArtifactConflictError, read_artifact
from gate.contract.splitter import parse_required_stages, serialize_stages
from gate.engine.database import Engine
from gate.errors import InputError
from gate.measure.fingerprints import PartitionHasher
from gate.measure.partition_changes import RecordComparison
from gate.measure.split import measure_ledger
from gate.measure.usage import sample_used_rows
from gate.membership.ledger import Ledger, open_ledger
from gate.model.measurements import InputFile, Measurements
from gate.pipeline.redaction import redact_artifact
from gate.pipeline.reports import bind_reports
from gate.pipeline.solver import assess_replay, detect_splitter_versions
from gate.rules.artifact_stale import build_observed_figures
lazy from gate.measure.membership_diff import LedgerDiff
lazy from gate.measure.seen_rows import format_removed_rows, parse_removed_rows

# Written last, so that the file starts with the summary.
LONG_MEMBERS = ("samples", "used_rows", "removed_rows", "preprocessing", "membership")


class ReasonRequiredError(InputError):
    """The contract's `changes` policy does not allow this change of the recorded split without a reason."""

    def __init__(
        self, path: str, change: str = "this replaces the recorded split;", option: str = "--reason TEXT"
    ) -> None:
        super().__init__(path, f"{change} say why with {option}")
        self.change = change


@dataclass(frozen=True)
class Recorded:
    artifact: Artifact
    previous: Artifact | None
    is_replacement: bool
    is_conflict_repaired: bool = False


def record_split(
    contract: Contract,
    *,
    reason: str | None = None,
    splitter: Json | None = None,
    membership: Json | list[Json] | None = None,
    environment: Mapping[str, str] | None = None,
    measured: tuple[Ledger, Measurements] | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Recorded:
    """Measure the split and write its artifact. An artifact with merge conflict markers is repaired.

    `splitter` says how the split was drawn, with the versions in `environment`. `membership` is the inline lists,
    where the contract names none. `measured` avoids reading the data again.
    Raises ReasonRequiredError, and writes nothing, if the split replaces a recorded one and there is no `reason`.
    """
    if contract.stage == "planned":
        cause = "a planned split has nothing to record; set `stage: active`"
        raise InputError(contract.path, cause, contract.get_line("stage"))
    reason = (reason or "").strip() or None
    with lock_artifact(contract), ExitStack() as stack:
        predecessors, recorded_membership = _read_predecessors(contract)
        if membership is None and contract.membership.is_in_artifact:
            membership = recorded_membership
        path = contract.paths.format_path(contract.artifact_name)
        if measured:
            ledger, measurements = measured
        else:
            engine = stack.enter_context(Engine())
            inline_lists = Artifact(path, membership=membership)
            ledger = stack.enter_context(open_ledger(contract, inline_lists, engine, progress=progress))
            progress("measuring")
            measurements = measure_ledger(ledger)

        recorder = _Recorder(ledger, measurements, membership, stack, is_merge=len(predecessors) > 1)
        previous = None
        is_replacement = False
        if predecessors:
            # A merge may continue either side: what the other lacks is that side's own change, with its own reason.
            continued = next((each for each in predecessors if not recorder.is_replacement(each)), None)
            is_replacement = continued is None
            previous = continued or predecessors[0]
        if is_replacement and not reason:
            raise ReasonRequiredError(path)
        artifact = recorder.update_artifact(previous) if previous else recorder.measure_artifact(Artifact(path))
        artifact = _add_supersedes(contract, artifact, predecessors, reason, is_replacement=is_replacement)
        if splitter or is_replacement:
            artifact = replace(artifact, splitter=splitter)
        elif any(each.files and each.derived_id != artifact.id for each in predecessors):
            artifact = recorder.mark_edited_splitter(artifact)
        if splitter or is_replacement or not artifact.environment:
            artifact = replace(artifact, environment=recorder.describe_environment(artifact, environment or {}))
        recorded_claims = [claim for each in predecessors for claim in each.claims]
        artifact = replace(artifact, claims=bind_reports(contract, measurements, recorded_claims))
        if previous and not is_replacement and _is_only_adding_samples(previous, artifact):
            artifact = previous
        artifact = redact_artifact(contract, artifact, previous)
        if recorder.is_merge or artifact != previous:
            write_artifact(contract, artifact)
    return Recorded(artifact, previous, is_replacement, recorder.is_merge)


def write_artifact(contract: Contract, artifact: Artifact) -> None:
    names = sorted((field.name for field in fields(artifact) if field.name != "path"), key=LONG_MEMBERS.__contains__)
    document = {"version": 1, **{name: value for name in names if (value := getattr(artifact, name))}}
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    write_atomically(contract.paths.locate(contract.artifact_name), text.encode())


class _Recorder:
    """Compares the current split with earlier records. The committed data is read only if the samples cannot decide."""

    def __init__(
        self,
        ledger: Ledger,
        measurements: Measurements,
        membership: Json | list[Json] | None,
        stack: ExitStack,
        *,
        is_merge: bool,
    ) -> None:
        self.is_merge = is_merge
        self._ledger, self._measurements, self._membership, self._stack = ledger, measurements, membership, stack
        self._contract, self._hasher = ledger.contract, PartitionHasher(ledger)
        self._digests = {name: file.sha256 for name, file in measurements.files.items()}

    def measure_artifact(self, artifact: Artifact) -> Artifact:
        """Return `artifact` with the current measurements."""
        artifact = replace(artifact, membership=self._membership)
        artifact = replace(
            artifact,
            files={name: _describe_file(file) for name, file in self._measurements.files.items()},
            fingerprints=self._hasher.measure_fingerprints(),
            samples=self._hasher.measure_samples(),
            observed=build_observed_figures(self._measurements, artifact),
        )
        return replace(artifact, id=artifact.derived_id)

    def update_artifact(self, previous: Artifact) -> Artifact:
        """Like `measure_artifact`, and extend the logs of rows."""
        sampled = replace(self._add_samples(previous), membership=self._membership)
        artifact = replace(self.measure_artifact(previous), used_rows=sample_used_rows(self._hasher, sampled))
        if self._contract.changes.held_out != "append" or self._has_same_data(previous) or not self._committed_diff:
            return artifact
        if removed_hashes := self._committed_diff.list_removed_hashes() - parse_removed_rows(previous):
            return replace(artifact, removed_rows=[*previous.removed_rows, format_removed_rows(removed_hashes)])
        return artifact

    def is_replacement(self, previous: Artifact) -> bool:
        """Whether the split differs from `previous` by more than the contract's `changes` allow."""
        if not previous.fingerprints:  # written by hand
            are_files_changed = bool(previous.files) and previous.digests != self._digests
            membership_sha256 = replace(previous, membership=self._membership).membership_sha256
            return are_files_changed or previous.membership_sha256 != membership_sha256
        policy = self._contract.changes
        comparison = RecordComparison(self._hasher, replace(self._add_samples(previous), membership=self._membership))
        if comparison.is_allowed(ChangePolicy(train="approval")):  # at most, train grew
            return False
        if self._has_same_data(previous) or not (self._is_committed(previous) and self._committed_diff):
            return not comparison.is_allowed(policy)
        removed_hashes = self._committed_diff.list_removed_hashes() if policy.held_out == "append" else set()
        return bool(self._committed_diff.apply_policy(policy, parse_removed_rows(previous), removed_hashes))

    def mark_edited_splitter(self, artifact: Artifact) -> Artifact:
        """After an allowed change of the rows, a splitter that depends on all of them cannot give this split again."""
        splitter = artifact.splitter
        if splitter is None and self._contract.splitter:
            splitter = serialize_stages(parse_required_stages(self._contract.splitter))
        if splitter is None or splitter["name"] == "hash" or splitter.get("is_edited"):
            return artifact
        replay = assess_replay(self._contract, artifact, self._ledger, self._measurements)
        if replay and (replay.mismatched_positions or replay.error):
            return replace(artifact, splitter=splitter | {"is_edited": True})
        return artifact

    def describe_environment(self, artifact: Artifact, given_versions: Mapping[str, str]) -> dict[str, str]:
        versions = {"split-gate": gate.__version__, "python": platform.python_version(), "duckdb": duckdb.__version__}
        splitter_versions = detect_splitter_versions(self._contract, artifact, self._ledger, self._measurements)
        return {**versions, **given_versions, **splitter_versions}

    @cached_property
    def _committed(self) -> CommittedSplit | None:
        return self._stack.enter_context(open_committed_split(self._contract, self._ledger.engine))

    @cached_property
    def _committed_diff(self) -> LedgerDiff | None:
        return LedgerDiff(self._committed.ledger, self._ledger) if self._committed else None

    def _is_committed(self, artifact: Artifact) -> bool:
        return self._committed is not None and self._committed.artifact.derived_id == artifact.derived_id

    def _has_same_data(self, artifact: Artifact) -> bool:
        return (
            artifact.digests == self._digests and artifact.membership == self._membership and not _is_edited(artifact)
        )

    def _add_samples(self, artifact: Artifact) -> Artifact:
        needs_samples = artifact.fingerprints and not artifact.samples and artifact.digests != self._digests
        if needs_samples and self._is_committed(artifact) and self._committed:
            return add_samples(artifact, self._committed.ledger)
        return artifact


def _read_predecessors(contract: Contract) -> tuple[Sequence[Artifact], Json | list[Json] | None]:
    """Return the records that a new one follows, two after a merge conflict, and their inline lists."""
    try:
        artifact = read_artifact(contract)
    except ArtifactConflictError as error:
        conflict = read_conflict(contract, error)
        return conflict.merge_sides(), conflict.merge_membership()
    return ([artifact], artifact.membership) if artifact else ([], None)


def _describe_file(file: InputFile) -> Json:
    description: Json = {"sha256": file.sha256, "rows": file.rows}
    if file.pin:
        description["pin"] = file.pin
    return description


def _is_only_adding_samples(previous: Artifact, artifact: Artifact) -> bool:
    """An artifact that is still true is not rewritten just because it has no `samples`."""
    if previous.samples or not previous.fingerprints:
        return False
    return replace(artifact, fingerprints=previous.fingerprints, samples={}, used_rows=previous.used_rows) == previous


def _is_edited(artifact: Artifact) -> bool:
    """Whether the inline lists were edited after they were recorded."""
    return (artifact.observed or {}).get("membership_sha256", artifact.membership_sha256) != artifact.membership_sha256


def _add_supersedes(
    contract: Contract,
    artifact: Artifact,
    predecessors: Sequence[Artifact],
    reason: str | None,
    *,
    is_replacement: bool,
) -> Artifact:
    entries = list(artifact.supersedes)
    for previous in predecessors:
        # A side that is rebuilt from conflict markers has the other side's digests wherever git could merge them.
        is_same_split = artifact.id == (previous.id if len(predecessors) > 1 else previous.derived_id)
        if not (reason or (previous.files and not is_same_split) or _is_edited(previous)):
            continue
        if is_same_split and not is_replacement and entries and entries[-1].get("reason") == reason:
            continue
        entry: Json = {"id": previous.id or previous.derived_id, "files": previous.digests}
        entry["commit"] = find_artifact_commit(contract, previous)
        if previous.splitter:
            entry["splitter"] = {key: value for key, value in previous.splitter.items() if key != "extensions"}
        if reason:
            entry["reason"] = reason
        entries.append(entry)
    return replace(artifact, supersedes=entries)
