"""preprocessing-fit: no recorded step was fitted on a row outside train."""

from gate.contract.artifact import Artifact, Json
from gate.engine.templates import Fragment, join_sql
from gate.formats.documents import scan_array
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations, truncate_lines
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_count
lazy from gate.measure.usage import find_partitions, find_split, load_ids

ALL_SPLITS = -1


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | Skip:
    """An id that no row has is outside train too."""
    artifact = context.artifact
    if not artifact or not artifact.preprocessing:
        return Skip("no fitted step is recorded")
    fitted = join_sql(
        (_build_fitted_rows_sql(ledger, artifact, step) for step in artifact.preprocessing), t" union all "
    )
    return t"""
        with fitted as materialized (
                 select step.*, coalesce(mask, {ledger.layout.build_mask_sql()}) as mask, position
                 from ({fitted}) as step (name, cause, fitted_split)
                 left join (select {build_row_name_sql(ledger)} as name, bit_or(mask) as mask, min(position) as position
                            from ledger group by 1) using (name)),
             train as (select split, bit_or(bit) as bits from slots where role = 'train' group by split),
             outside as (select mask, fitted_split, splits.split from (select distinct mask, fitted_split from fitted)
                         join splits on fitted_split in ({ALL_SPLITS}, splits.split)
                         left join train on train.split = splits.split
                         where (bit_count(mask & train.bits) > 0) is not true)
        select name, name as id, split, partition, position, cause
        from fitted join outside using (mask, fitted_split) left join masks using (mask, split)"""


def _build_fitted_rows_sql(ledger: Ledger, artifact: Artifact, step: Json) -> Fragment:
    """Return (row name, step, split). A step that names no split was fitted once for all of them."""
    split = find_split(ledger.layout, step["split"], artifact.path) if "split" in step else ALL_SPLITS
    fitted_on = step["fitted_on"]
    if not isinstance(fitted_on, str):
        ids = load_ids(ledger, [scan_array(ledger.db, artifact.path, fitted_on)])
        return t"select name, {step['step']}, {split} from {ids}"
    slots = [slot.index for slot in find_partitions(ledger.layout, fitted_on, artifact.path)]
    return t"""select {build_row_name_sql(ledger)}, {step["step"]}, split from row_partitions
               where slot in ({slots}) and {split} in ({ALL_SPLITS}, split)"""


def evaluate_preprocessing_fit(context: RuleContext, violations: RuleViolations) -> RuleResults:
    assert context.artifact is not None
    noun = context.contract.row_noun
    for index, _ in context.iter_splits():
        if not (rows := violations.get(index)):
            continue
        steps = rows.cause_counts
        subject = f"the step {next(iter(steps))} was"
        lines = []
        if len(steps) > 1:
            subject = f"{len(steps):,} steps were"
            lines = [f"{step} saw {format_count(count, noun)} outside train." for step, count in steps.items()]
        yield context.create_finding(
            RULE.name,
            rows,
            message=f"{subject} fitted on {format_count(rows.count, noun)} outside train",
            remedy="Fit on train alone, and record that with `split-gate record --fitted STEP --on train`.",
            split=index,
            path=context.artifact.path,
            details=truncate_lines(lines),
        )


RULE = Rule(
    name="preprocessing-fit",
    title="Fitted on train only",
    description="Every preprocessing step that the artifact records was fitted on training rows only.",
    build_query=build_query,
    evaluate=evaluate_preprocessing_fit,
)
