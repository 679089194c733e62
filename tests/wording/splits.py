"""Splits given by their counts alone, and reports checked against them without reading any data."""

from dataclasses import replace
from pathlib import Path

from gate.commands.fix import apply_fixes
from gate.contract.fields import FieldPart
from gate.contract.model import Contract, GroupLevel, RowSettings, get_default_role
from gate.contract.paths import PathResolver
from gate.model.measurements import Measurements, Overlap, PartitionMeasurements, SplitMeasurements
from gate.model.result import Audit, Finding, ReportedClaim, Result
from gate.pipeline.report_claims import check_report


def build_audit(row_noun, group_noun, shared=0, **partitions):
    """Each partition is (rows, groups). `shared` groups are in both the first and the last."""
    here = Path.cwd()
    levels = (GroupLevel(group_noun, (FieldPart(group_noun),), (group_noun,)),) if group_noun else ()
    contract = Contract(
        PathResolver(here, here, here), "split-contract.yaml", rows=RowSettings((row_noun,)), levels=levels
    )
    measurements = tuple(
        PartitionMeasurements(name, get_default_role(name), rows, {group_noun: groups} if levels else {})
        for name, (rows, groups) in partitions.items()
    )
    pairs = {(measurements[0].name, measurements[-1].name): shared} if shared else {}
    split = SplitMeasurements(None, measurements, {group_noun: Overlap(shared, pairs, shared)} if levels else {})
    rows, groups = map(sum, zip(*partitions.values(), strict=True))
    return Audit(
        "split-contract.yaml",
        contract=contract,
        measurements=Measurements(rows, {group_noun: groups - shared} if levels else {}, (split,)),
    )


SPLITS = {
    "small-test": build_audit("row", "group", train=(19, 4), test=(1, 1)),
    "large-test": build_audit("row", "group", train=(4, 4), test=(16, 1)),
    "xrays": build_audit("image", "patient", train=(7812, 840), validation=(1638, 180), test=(3150, 180)),
    "voices": build_audit("utterance", "speaker", train=(25365, 200), validation=(1710, 25), test=(1425, 25)),
    "schools": build_audit("essay", "school", train=(1932, 30), validation=(644, 6), test=(644, 4)),
    "trials": build_audit("trial", "participant", train=(4640, 40), test=(1160, 10)),
    "sensors": build_audit("window", "machine", train=(5790, 9), test=(3860, 3)),
    "lesions": build_audit("photo", "lesion", shared=540, train=(4400, 1620), test=(1100, 720)),
    "cards": build_audit(
        "transaction", "customer", shared=12, train=(13300, 900), validation=(1900, 150), test=(3800, 472)
    ),
    "reviews": build_audit("review", None, train=(7080, 0), validation=(885, 0), test=(885, 0)),
    "molecules": build_audit("molecule", None, train=(761, 0), test=(376, 0)),
}


def check_text(directory, text, audit, suffix="md"):
    """The report's claims and findings."""
    path = directory / f"report.{suffix}"
    path.write_bytes(text.encode())
    (entries,) = check_report(path, path.name, [audit])
    return [e for e in entries if isinstance(e, ReportedClaim)], [e for e in entries if isinstance(e, Finding)]


def list_statuses(directory, text, audit, suffix="md"):
    return [claim.status for claim in check_text(directory, text, audit, suffix)[0]]


def fix_text(directory, text, audit, suffix="md"):
    """The report after `--fix`."""
    contract = replace(audit.contract, paths=PathResolver(directory, directory, directory))
    _, findings = check_text(directory, text, audit, suffix)
    apply_fixes(Result((replace(audit, contract=contract, findings=tuple(findings)),)))
    return (directory / f"report.{suffix}").read_bytes().decode()
