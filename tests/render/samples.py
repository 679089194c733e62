"""Results constructed directly, so that the expected output does not depend on the rules' messages."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gate.contract.artifact import Artifact
from gate.contract.fields import FieldPart
from gate.contract.model import Contract, GroupLevel, RowSettings
from gate.contract.paths import PathResolver
from gate.contract.sizes import Bounds
from gate.errors import InputError, InvalidDocumentError
from gate.model.changes import ChangeSummary, FindingOrigin, IntroducedRow, Move, PartitionDiff
from gate.model.measurements import (
    InputFile,
    LargestGroup,
    LevelMeasurements,
    Measurements,
    Memorisation,
    Overlap,
    PartitionMeasurements,
    Period,
    Quantiles,
    RowGroupCounts,
    Score,
    SplitMeasurements,
    TrainOverlap,
)
from gate.model.result import Approval, Audit, Check, Edit, Feasibility, Finding, ReportedClaim, Requirement, Result
from gate.model.violations import RowReference

PATH = "split-contract.yaml"
TITLES = {
    "missing-rows": "No row is missing",
    "unknown-rows": "No unknown entry",
    "repeated-rows": "No row twice",
    "group-overlap": "No overlap",
    "group-count": "Group count",
    "row-size": "Row size",
    "report-false": "Reports are true",
}


def build_contract(*levels, **settings):
    directory = PathResolver(Path("/project"), Path("/project"), Path("/project"))
    return Contract(
        directory, PATH, levels=tuple(GroupLevel(name, (FieldPart(name),), (name,)) for name in levels), **settings
    )


def build_checks(**outcomes):
    outcomes = dict.fromkeys(TITLES, "pass") | {rule.replace("_", "-"): value for rule, value in outcomes.items()}
    return {
        rule: Check(rule, TITLES.get(rule, rule), outcome, "not required" if outcome == "skipped" else None)
        for rule, outcome in outcomes.items()
    }


def build_finding(rule="group-overlap", message="1 / 5 groups (20%) is in both train and test", **fields):
    fields = {"remedy": "Draw the split again by group.", "owner": "maintainer", "path": PATH, "line": 4} | fields
    return Finding(rule, message, **fields)


def build_accepted_audit():
    """Five groups own 1, 1, 1, 1 and 16 rows, and the large one is held out."""
    train = PartitionMeasurements("train", "train", 4, {"entity": 4}, LargestGroup("A", 1))
    test = PartitionMeasurements("test", "test", 16, {"entity": 1}, LargestGroup("E", 16))
    measurements = Measurements(
        20,
        {"entity": 5},
        (SplitMeasurements(None, (train, test), {"entity": Overlap()}),),
        {"entity": LevelMeasurements({1: 4, 16: 1})},
        {"rows.csv": InputFile("3fa9c1d27be0" + "0" * 52, 20)},
    )
    splitter = {"name": "GroupShuffleSplit", "parameters": {"test_size": 0.2, "random_state": 5}}
    return Audit(
        PATH,
        contract=build_contract("entity"),
        artifact=Artifact("split-artifact.json", splitter=splitter),
        measurements=measurements,
        requirements=(Requirement(None, "test", "groups", "1 group", Bounds(1, 1), True),),
        feasibility=Feasibility("feasible"),
        checks=build_checks(row_size="skipped"),
    )


def build_misreported_audit():
    finding = build_finding(
        "report-false",
        'says "20% of rows were held out". That is the share of groups.',
        remedy='Write: "1 of 5 groups (20%) was held out, containing 16 of 20 rows (80%)."',
        owner="report",
        path="README.md",
        line=12,
        is_quotation=True,
        edits=(Edit(200, "20%", "80%"),),
    )
    claims = (
        ReportedClaim("README.md", 9, "split by entity", "verified"),
        ReportedClaim("README.md", 12, "20% of rows were held out", "false", "test has 16 / 20 rows (80%)"),
        ReportedClaim("README.md", 30, "10,000 test images", "ignored", "about another data set"),
    )
    outcomes = build_checks(row_size="skipped", report_false="fail")
    return replace(build_accepted_audit(), checks=outcomes, findings=(finding,), claims=claims)


def build_replaced_audit(approved_by=None):
    change = build_finding(
        "split-replaced",
        "16 rows moved from train into test",
        remedy="Evaluate the dependents again.",
        owner="evaluation",
        details=("models/baseline.json depends on the old split",),
        examples=("r04", "r05"),
        approvable=True,
        severity="waived" if approved_by else "error",
        waiver=approved_by and f"approved by {approved_by}",
    )
    return replace(
        build_accepted_audit(),
        checks=build_checks(row_size="skipped", split_replaced="waived" if approved_by else "fail"),
        findings=(change,),
        approval=Approval("9c41e07ab2d3", ("owner", "second-owner"), approved_by),
    )


def build_leaking_change_audit():
    """A change added two train rows of a test group, which also made a report false. The base had a warning."""
    rows = tuple(
        IntroducedRow(RowReference(id, "train", f"rows.csv row {number}"), "added", "E")
        for number, id in [(21, "r20"), (22, "r21")]
    )
    origin = FindingOrigin(introduced_count=2, introduced_rows=rows, remedy="Remove r20 and r21 from train.")
    warning = build_finding(
        "class-coverage", "test has no row of 1 / 2 classes (50%)", severity="warning", origin=FindingOrigin(True)
    )
    return replace(
        build_accepted_audit(),
        checks=build_checks(row_size="skipped", group_overlap="fail", report_false="fail", class_coverage="warn"),
        findings=(warning, *build_misreported_audit().findings, build_finding(examples=("E",), origin=origin)),
        change=ChangeSummary(
            partitions=(PartitionDiff(None, "train", "train", RowGroupCounts(2, 1), new_group_count=1),)
        ),
    )


def build_planned_audit():
    audit = build_accepted_audit()
    reason = "one group gives 1 or 16 rows, never 4"
    finding = build_finding(
        "feasibility", reason, remedy="Revise the sizes.", owner="evaluation", details=("4 rows would take 4 groups",)
    )
    return replace(
        audit,
        contract=build_contract("entity", stage="planned"),
        artifact=None,
        measurements=replace(audit.measurements, splits=()),
        requirements=(
            Requirement(None, "test", "groups", "1 group", Bounds(1, 1), None),
            Requirement(None, "test", "rows", "4 rows", Bounds(4, 4), None),
        ),
        feasibility=Feasibility("infeasible", reason, ("4 rows would take 4 groups",)),
        checks={"feasibility": Check("feasibility", "The contract can be met", "fail")},
        findings=(finding,),
    )


def build_invalid_audit():
    issues = [
        InputError(PATH, 'unknown key "sorce"; did you mean "source"?', 2),
        InputError(PATH, "partitions.test.rows: 1.0 could be one row or all of them", 9),
    ]
    return Audit(PATH, failure=InvalidDocumentError(issues))


def build_folds_audit(count=3, leaking=(1,)):
    """Folds beside a sealed test set."""
    splits = []
    for number in range(count):
        validation_row_count = 20 + number % 7
        partitions = (
            PartitionMeasurements("train", "train", 80 - validation_row_count, {"patient": 6}),
            PartitionMeasurements(
                "validation", "validation", validation_row_count, {"patient": 2}, LargestGroup(f"p{number}", 12)
            ),
            PartitionMeasurements("test", "test", 20, {"patient": 2}, LargestGroup("p9", 15)),
        )
        splits.append(SplitMeasurements(f"fold_{number}", partitions))
    message = "1 / 10 patients (10%) is in both train and validation"
    return Audit(
        PATH,
        contract=build_contract("patient"),
        measurements=Measurements(
            100, {"patient": 10}, tuple(splits), {"patient": LevelMeasurements({5: 4, 12: 5, 20: 1})}
        ),
        requirements=tuple(Requirement(s.name, "test", "groups", "2 groups", Bounds(2, 2), True) for s in splits),
        checks=build_checks(row_size="skipped", group_overlap="fail" if leaking else "pass"),
        findings=tuple(build_finding(message=message, split=f"fold_{n}", count=1, examples=("p3",)) for n in leaking),
    )


def build_clinic_audit():
    """Made-up scans with classes, dates, an overlap and predictions."""

    def build_classes(*rows):
        names = ("normal", "effusion", "nodule", "fracture")
        return {name: RowGroupCounts(count, count // 5 + 1) for name, count in zip(names, rows, strict=True) if count}

    def build_period(first, last):
        return Period(datetime.fromisoformat(first), datetime.fromisoformat(last))

    train = PartitionMeasurements("train", "train", 3310, {"patient": 700})
    validation = PartitionMeasurements("validation", "validation", 480, {"patient": 100}, LargestGroup("P0771", 31))
    test = PartitionMeasurements("test", "test", 2210, {"patient": 204}, LargestGroup("P0913", 412))
    partitions = (
        replace(train, classes=build_classes(2050, 790, 410, 60), period=build_period("2023-01-09", "2024-11-28")),
        replace(validation, classes=build_classes(301, 118, 61, 0), period=build_period("2024-12-02", "2025-03-30")),
        replace(
            test,
            classes=build_classes(1080, 760, 335, 35),
            period=build_period("2025-04-01", "2025-12-19 17:40:00"),
            train_overlap={"patient": TrainOverlap(known=RowGroupCounts(530, 4), new=RowGroupCounts(1680, 200))},
        ),
    )
    shared = 4
    split = SplitMeasurements(
        None,
        partitions,
        {"patient": Overlap(4, {("train", "test"): 4}, shared)},
        memorisation=(Memorisation("test", "patient", 2210, 1492, 1080),),
        scores=(
            Score("test", "all", "accuracy", RowGroupCounts(2210, 204), 0.9, 0.812, (0.84, 0.93), (0.77, 0.85)),
            Score("test", "known", "accuracy", RowGroupCounts(530, 4), 0.99, 0.98, None, None),
        ),
    )
    sizes = {1: 250, 2: 190, 3: 140, 5: 215, 9: 130, 19: 56, 38: 13, 147: 5, 412: 1}
    measurements = Measurements(
        6000,
        {"patient": 1000},
        (split,),
        {"patient": LevelMeasurements(sizes)},
        {"data/scans.csv": InputFile("b7" * 32, 6012)},
        excluded=12,
        classes=build_classes(3431, 1668, 806, 95),
    )
    findings = (
        build_finding(
            "class-coverage",
            "validation has no row of 1 / 4 classes (25%)",
            remedy="Draw the split again, stratified by class.",
            severity="warning",
            count=1,
            examples=("fracture",),
        ),
        build_finding(
            message="4 / 1,000 patients (0.4%) are in both train and test",
            remedy="Draw the split again by patient.",
            count=4,
            examples=("P0107", "P0342", "P0588", "P0913"),
        ),
        build_finding(
            "duplicates", "2 contents are in two partitions", severity="waived", count=2, waiver="Known upstream."
        ),
    )
    settings = {
        "name": "chest-xray",
        "claim": "The model works on patients it has never seen.",
        "owners": {"maintainer": ("maintainer-login",)},
        "rows": RowSettings(("image",), exclude_reason="Unreadable files."),
    }
    return Audit(
        PATH,
        contract=build_contract("patient", **settings),
        measurements=measurements,
        requirements=(
            Requirement(None, "validation", "groups", "10% of groups (100)", Bounds(100, 100), True),
            Requirement(None, "test", "groups", "at least 20% of groups", Bounds(200, 1000), True),
        ),
        checks=build_checks(row_size="skipped", group_overlap="fail", class_coverage="warn", duplicates="waived"),
        findings=findings,
    )


def build_ungrouped_audit():
    """No groups, and a numeric target."""
    train = PartitionMeasurements("train", "train", 90, {}, target=Quantiles(0.5, 2, 3.25, 8, 1200))
    test = PartitionMeasurements("test", "test", 8, {}, target=Quantiles(1, 2, 3, 4, float("inf")))
    split = SplitMeasurements(None, (train, test), missing_count=2)
    return Audit(
        PATH,
        contract=build_contract(),
        measurements=Measurements(100, {}, (split,)),
        checks=build_checks(row_size="skipped"),
    )


def build_result_with_text(text):
    """A result in which every string that can come from a user is `text`."""
    period = Period(datetime(2025, 1, 1), datetime(2025, 2, 1))
    held_out = PartitionMeasurements(
        text,
        "test",
        4,
        {text: 2},
        LargestGroup(text, 3),
        {text: TrainOverlap(RowGroupCounts(1, 1), RowGroupCounts(3, 1))},
        {text: RowGroupCounts(4, 2)},
        period=period,
    )
    split = SplitMeasurements(
        text,
        (PartitionMeasurements("train", "train", 6, {text: 3}), held_out),
        {text: Overlap(1, {("train", text): 1})},
        memorisation=(Memorisation(text, text, 4, 3, 2),),
        scores=(Score(text, "all", "accuracy", RowGroupCounts(4, 2), 0.5, 0.5, None, None),),
    )
    measurements = Measurements(
        10,
        {text: 4, "site": 2},
        (split,),
        {text: LevelMeasurements({2: 2, 3: 2})},
        {text: InputFile("ab" * 32, 10)},
        excluded=1,
        classes={text: RowGroupCounts(10, 4)},
    )
    origin = FindingOrigin(False, 1, (IntroducedRow(RowReference(text, text, text), "moved", text),), text)
    counts = RowGroupCounts(1, 1)
    change = ChangeSummary("compared", (PartitionDiff(text, text, "test", counts),), (Move(text, text, counts),))
    finding = build_finding(message=text, remedy=text, path=text, examples=(text, text), details=(text,), split=text)
    settings = {
        "name": text,
        "claim": text,
        "owners": {"maintainer": (text,)},
        "rows": RowSettings((text,), exclude_reason=text),
    }
    audit = Audit(
        text,
        contract=replace(
            build_contract(**settings), levels=(GroupLevel(text, (FieldPart(text),), (text,), (text,), text),)
        ),
        artifact=Artifact(text, splitter={"name": text, "parameters": {text: text}}),
        measurements=measurements,
        requirements=(Requirement(text, text, "rows", text, Bounds(1, 1), False),),
        feasibility=Feasibility("infeasible", text, (text,)),
        checks={**build_checks(), "replay": Check("replay", "Replay", "skipped", text, is_required=True)},
        findings=(
            finding,
            replace(finding, severity="waived", waiver=text),
            replace(finding, approvable=True),
            replace(finding, origin=origin),
            replace(finding, origin=FindingOrigin(is_in_base=True)),
        ),
        change=change,
        claims=(ReportedClaim(text, 1, text, "ignored", text),),
        approval=Approval("9c41e07ab2d3", (text,)),
    )
    in_folds = replace(audit, measurements=replace(measurements, splits=(split, replace(split, name="other"))))
    approved = replace(audit, findings=(), checks={}, approval=Approval("9c41e07ab2d3", (), text))
    return Result((audit, in_folds, approved, Audit(text, failure=InputError(*[text.replace("\n", " ")] * 2))))


def build_monorepo_result():
    audits = {"a": build_accepted_audit(), "b": build_misreported_audit(), "c": build_invalid_audit()}
    return Result(tuple(replace(audit, path=f"{directory}/{PATH}") for directory, audit in audits.items()))


SAMPLES = {
    "accepted": Result((build_accepted_audit(),)),
    "misreported": Result((build_misreported_audit(),)),
    "replaced": Result((build_replaced_audit(),)),
    "approved": Result((build_replaced_audit("owner"),)),
    "planned": Result((build_planned_audit(),)),
    "broken": Result((build_invalid_audit(),)),
    "folds": Result((build_folds_audit(),)),
    "clinic": Result((build_clinic_audit(),)),
    "ungrouped": Result((build_ungrouped_audit(),)),
    "leaking": Result((build_leaking_change_audit(),)),
    "several": build_monorepo_result(),
    "untouched": Result(()),
}


def build_audit_with_classes(count):
    """The last class is the rarest, and the only one that a finding names."""
    audit = build_accepted_audit()
    classes = {f"class-{n}": RowGroupCounts(count - n, 1) for n in range(count)}
    split = audit.measurements.splits[0]
    split = replace(split, partitions=tuple(replace(partition, classes=classes) for partition in split.partitions))
    rare = build_finding("class-coverage", examples=(f"class-{count - 1}",))
    return replace(audit, measurements=replace(audit.measurements, classes=classes, splits=(split,)), findings=(rare,))


def build_large_results():
    return {
        "100 contracts": Result(
            tuple(
                replace(build_clinic_audit() if n % 10 == 9 else build_accepted_audit(), path=f"{n}/{PATH}")
                for n in range(100)
            )
        ),
        "1,000 splits": Result((build_folds_audit(1000, leaking=range(500, 1000)),)),
        "10,000 classes": Result((build_audit_with_classes(10_000),)),
        "long ids": Result(build_result_with_text("start" + "x" * 100_000 + "end").audits[:1]),
    }
