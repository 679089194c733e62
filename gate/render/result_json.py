"""The result as schemas/result.schema.json describes it. Keys are explicit, so internal names can change."""

import math

from gate.contract.artifact import Json
from gate.model.changes import ChangeSummary, FindingOrigin, PartitionDiff
from gate.model.measurements import PartitionMeasurements, RowGroupCounts, Score, SkippedRecords, SplitMeasurements
from gate.model.result import Audit, Finding, Requirement, Result
from gate.render.change import describe_change
from gate.render.escape import format_json
from gate.render.findings import get_remedy
from gate.render.summary import format_headline

VERSION = 1


def render_json(result: Result) -> str:
    return format_json(serialize_result(result))


def serialize_result(result: Result) -> Json:
    audits = [_serialize_audit(audit) for audit in result.audits]
    return {"version": VERSION, "verdict": result.verdict, "summary": format_headline(result), "audits": audits}


def _serialize_audit(audit: Audit) -> Json:
    measurements = audit.measurements
    feasibility = audit.feasibility
    approval = audit.approval
    return {
        "contract": audit.path,
        "name": audit.contract and audit.contract.name,
        "verdict": audit.verdict,
        "error": audit.error,
        **_omit_empty(change=audit.change and _serialize_change(audit, audit.change)),
        "total": measurements and {"rows": measurements.rows, "groups": dict(measurements.groups)},
        "excluded": measurements.excluded if measurements else 0,
        **_omit_empty(
            skipped_records=measurements and [_serialize_skipped_records(each) for each in measurements.skipped_records]
        ),
        "classes": {name: extent.rows for name, extent in sorted(measurements.classes.items())} if measurements else {},
        "splits": [_serialize_split(split) for split in measurements.splits] if measurements else [],
        "requirements": [_serialize_requirement(requirement) for requirement in audit.requirements],
        "checks": {rule: check.outcome for rule, check in audit.checks.items()},
        "skipped": {rule: check.reason or "" for rule, check in audit.checks.items() if check.outcome == "skipped"},
        "feasibility": feasibility
        and {"status": feasibility.status, "reason": feasibility.reason, "nearest": list(feasibility.nearest)},
        "findings": [_serialize_finding(audit, finding) for finding in audit.findings],
        "claims": [
            {"path": claim.path, "line": claim.line, "words": claim.words, "status": claim.status, "note": claim.note}
            for claim in audit.claims
        ],
        "approval": approval
        and {"digest": approval.digest, "owners": list(approval.owners), "approved_by": approval.approved_by},
    }


def _serialize_skipped_records(records: SkippedRecords) -> Json:
    return {
        "path": records.path,
        "kind": records.kind,
        "count": records.count,
        "line": records.line,
        "text": records.text,
    }


def _serialize_split(split: SplitMeasurements) -> Json:
    overlaps = {
        level: {
            "groups": overlap.shared,
            "pairs": [{"partitions": list(pair), "groups": count} for pair, count in sorted(overlap.pairs.items())],
        }
        for level, overlap in split.overlaps.items()
    }
    memorisation = [
        {
            "partition": score.partition,
            "level": score.level,
            "rows": score.rows,
            "memorised": score.memorised,
            "majority": score.majority,
        }
        for score in split.memorisation
    ]
    return {
        "name": split.name,
        "partitions": {partition.name: _serialize_partition(partition) for partition in split.partitions},
        **_omit_empty(
            total=split.own_totals and {"rows": split.own_totals.rows, "groups": dict(split.own_totals.groups)},
            unused=split.missing_count,
            in_gap=split.in_gap,
            overlap=overlaps,
            memorisation=memorisation,
            scores=[_serialize_score(score) for score in split.scores],
        ),
    }


def _serialize_partition(partition: PartitionMeasurements) -> Json:
    largest = partition.largest_group
    period = partition.period
    target = partition.target
    classes = sorted(partition.classes.items())
    train_overlap = partition.train_overlap.items()
    return {
        "rows": partition.rows,
        "groups": dict(partition.groups),
        "role": partition.role,
        **_omit_empty(
            largest_group=largest and {"name": largest.name, "rows": largest.rows},
            known={level: _serialize_counts(groups.known) for level, groups in train_overlap},
            new={level: _serialize_counts(groups.new) for level, groups in train_overlap},
            classes={name: extent.rows for name, extent in classes},
            class_groups={name: extent.groups for name, extent in classes if partition.groups},
            target=target
            and {key: _serialize_float(getattr(target, key)) for key in ("min", "q25", "median", "q75", "max")},
            time=period and {"first": period.first.isoformat() + "Z", "last": period.last.isoformat() + "Z"},
        ),
    }


def _serialize_score(score: Score) -> Json:
    return {
        "partition": score.partition,
        "subset": score.subset,
        "metric": score.metric,
        **_serialize_counts(score.extent),
        "pooled": _serialize_float(score.pooled),
        "per_group": _serialize_float(score.per_group),
        "pooled_interval": score.pooled_interval and [_serialize_float(end) for end in score.pooled_interval],
        "per_group_interval": score.per_group_interval and [_serialize_float(end) for end in score.per_group_interval],
    }


def _serialize_requirement(requirement: Requirement) -> Json:
    return {
        "split": requirement.split,
        "partition": requirement.partition,
        "unit": requirement.unit,
        "text": requirement.text,
        "min": requirement.allowed.low,
        "max": requirement.allowed.high,
        "met": requirement.met,
    }


def _serialize_finding(audit: Audit, finding: Finding) -> Json:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "count": finding.count,
        "examples": list(finding.examples),
        "message": finding.message,
        "details": list(finding.details),
        "remedy": get_remedy(audit, finding),
        "owner": finding.owner,
        "path": finding.path,
        "line": finding.line,
        "split": finding.split,
        "fixable": audit.is_fixable(finding),
        "approvable": finding.approvable,
        "waiver": finding.waiver,
        **_omit_empty(origin=finding.origin and _serialize_origin(finding.origin)),
    }


def _serialize_origin(origin: FindingOrigin) -> Json:
    rows = [
        {
            "id": introduced.row.id,
            "partition": introduced.row.partition,
            "location": introduced.row.location,
            "group": introduced.group,
            "action": introduced.action,
        }
        for introduced in origin.introduced_rows
    ]
    return {"in_base": origin.is_in_base, "introduced_count": origin.introduced_count, "introduced_rows": rows}


def _serialize_change(audit: Audit, change: ChangeSummary) -> Json:
    return {
        "summary": describe_change(audit),
        "status": change.status,
        "partitions": [_serialize_partition_diff(diff) for diff in change.partitions],
        "moves": [{"from": move.source, "to": move.target, **_serialize_counts(move.extent)} for move in change.moves],
    }


def _serialize_partition_diff(diff: PartitionDiff) -> Json:
    return {
        "split": diff.split,
        "partition": diff.partition,
        "added": _serialize_counts(diff.added),
        "removed": _serialize_counts(diff.removed),
        "moved_in": _serialize_counts(diff.moved_in),
        "moved_out": _serialize_counts(diff.moved_out),
        "edited": _serialize_counts(diff.edited),
        "new_groups": diff.new_group_count,
        "lost_groups": diff.lost_group_count,
    }


def _serialize_counts(extent: RowGroupCounts) -> Json:
    return {"rows": extent.rows, "groups": extent.groups}


def _serialize_float(value: float) -> float | None:
    """Round to 12 digits, because the last digits of a parallel sum vary between runs. JSON has no infinity."""
    return float(f"{value:.12g}") if math.isfinite(value) else None


def _omit_empty(**members: object) -> Json:
    return {key: value for key, value in members.items() if value}
