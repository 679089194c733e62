"""split-replaced: results on the old held-out rows say nothing about the new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gate.contract.artifact import LOG_MEMBERS, Artifact, Json
from gate.contract.model import Contract
from gate.model.changes import MembershipDiff, Move, UnreadableBase
from gate.model.result import Finding
from gate.model.violations import RuleViolations, Violations
from gate.rules.contract_changed import REMEDY
from gate.rules.rule import Rule
from gate.text.phrases import format_count, join_first_words, join_words

RECORD_COMMAND = '`split-gate record --reason "..."`'
# Why `changes.held_out: append` does not cover a row, by the cause that `LedgerDiff.apply_policy` gives it.
APPEND_CAUSES = {
    "seen": "`append` does not cover {rows} whose id, content or group is not new",
    "waived": "`append` does not cover {rows} that a waived rule reports",
    "unlogged": "`removed_rows` lacks {rows} that left train; `split-gate record` logs those",
}


@dataclass(frozen=True)
class SplitChange:
    """What a change did to a split and its artifact."""

    contract: Contract
    artifact: Artifact | None
    base_artifact: Artifact | None
    diff: MembershipDiff | UnreadableBase
    dependents: tuple[str, ...] = ()
    is_restored: bool = False  # the base's data differed from its artifact, and now has that artifact's digests
    has_false_fingerprints: bool = False  # of data outside git, which later changes are compared with


def evaluate_split_replaced(change: SplitChange, _: RuleViolations) -> Iterator[Finding]:
    diff, contract = change.diff, change.contract
    rewritten_logs = _find_rewritten_logs(change.base_artifact, change.artifact)
    if not (diff or rewritten_logs or change.has_false_fingerprints):
        return
    messages = [_format_summary(diff, contract)] if diff else []
    remedy = REMEDY
    if rewritten_logs:
        messages.insert(0, f"the artifact's {join_words(rewritten_logs)} lost or changed entries, and may only grow")
        remedy = "Restore the artifact from the base branch, then record again. No approval lifts this."
    elif change.has_false_fingerprints:
        messages.insert(0, "the artifact's `fingerprints` or `samples` are not those of the data")
        remedy = "Run `split-gate record` and commit the artifact. No approval lifts this."
    elif not _is_superseded(change):
        messages.append("the artifact does not supersede the base's with a reason")
        remedy = f"Undo the change, or run {RECORD_COMMAND} on the base's artifact so that an owner can approve it."
    is_approvable = remedy == REMEDY
    rows = diff.rows if isinstance(diff, MembershipDiff) else Violations()
    yield Finding(
        RULE.name,
        "; ".join(messages),
        remedy,
        "evaluation" if is_approvable else "maintainer",
        change.artifact.path if change.artifact else contract.path,
        count=rows.count or None,
        examples=rows.examples,
        details=tuple(_describe_change(change)) if diff else (),
        approvable=is_approvable,
    )


def _find_rewritten_logs(before: Artifact | None, after: Artifact | None) -> list[str]:
    """A merge of two branches interleaves their entries, so the base's need only keep their order."""
    if before is None:
        return []
    after = after or Artifact("")
    return [f"`{name}`" for name in LOG_MEMBERS if not _is_subsequence(getattr(before, name), getattr(after, name))]


def _is_subsequence(entries: Sequence[object], log: Sequence[object]) -> bool:
    remaining = iter(log)
    return all(entry in remaining for entry in entries)


def _list_added_entries(change: SplitChange) -> list[Json]:
    """Return the entries of `supersedes` that the base lacks."""
    entries = list(change.artifact.supersedes) if change.artifact else []
    for entry in change.base_artifact.supersedes if change.base_artifact else ():
        if entry in entries:
            entries.remove(entry)
    return entries


def _is_superseded(change: SplitChange) -> bool:
    base_artifact = change.base_artifact
    if base_artifact is None or change.is_restored or change.contract.stage == "planned":
        return True  # there is no artifact to supersede, or no split to record
    entries = _list_added_entries(change)
    if not any(base_artifact.id in (None, entry["id"]) for entry in entries):
        return False
    # `record` asks for no reason where the samples show nothing that the policy forbids.
    is_unproven = isinstance(change.diff, UnreadableBase) and not change.diff.held_out
    return is_unproven or any("reason" in entry for entry in entries)


def _format_summary(diff: MembershipDiff | UnreadableBase, contract: Contract) -> str:
    if isinstance(diff, UnreadableBase):
        if diff.held_out:
            return f"the split was replaced: the base's record has other rows in {join_first_words(diff.held_out, 10)}"
        return "the split may have been replaced, as its rows cannot be compared with the base's"
    clauses = [f"the split was replaced: {_format_amount(diff.rows.count, diff.groups, contract)} changed"]
    clauses += [_format_move(move, contract) for move in diff.moves if move.was_trained_on]
    if diff.copied:
        rows = format_count(diff.copied, f"held-out {contract.row_noun}")
        clauses.append(f"train gained copies of {rows}, which differ only in new columns")
    return "; ".join(clauses)


def _describe_change(change: SplitChange) -> Iterator[str]:
    diff, contract = change.diff, change.contract
    if isinstance(diff, UnreadableBase):
        yield f"At the base: {diff.reason}"
    else:
        if any(move.was_trained_on for move in diff.moves):
            yield "A model trained before this change has seen rows that are now held out."
        yield from (_format_move(move, contract) for move in diff.moves if not move.was_trained_on)
        if diff.removed:
            yield f"{format_count(diff.removed, contract.row_noun)} removed from the data or excluded"
        for name, row_count in diff.edited.items():
            yield f"{format_count(row_count, contract.row_noun)} given another {name}"
        for cause, row_count in diff.rows.cause_counts.items():
            yield APPEND_CAUSES[cause].format(rows=format_count(row_count, contract.row_noun))
    yield from (f"Reason given: {entry['reason']}" for entry in _list_added_entries(change) if "reason" in entry)
    yield from (f"Re-evaluate: {path}" for path in change.dependents)


def _format_move(move: Move, contract: Contract) -> str:
    amount = _format_amount(move.extent.rows, move.extent.groups, contract)
    if move.source is None:
        return f"{amount} entered {move.target}"
    if move.target is None:
        return f"{amount} left {move.source}"
    return f"{amount} moved from {move.source} into {move.target}"


def _format_amount(row_count: int, group_count: int, contract: Contract) -> str:
    rows = format_count(row_count, contract.row_noun)
    return f"{rows} of {format_count(group_count, contract.group_noun)}" if group_count else rows


RULE = Rule(
    name="split-replaced",
    title="Split unchanged",
    description="A change to the split's rows that `changes` does not allow has a reason and an owner's approval.",
    evaluate=evaluate_split_replaced,
    is_waivable=False,
)
