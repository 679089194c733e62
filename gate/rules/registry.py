"""Every rule, in the order of its findings. docs/rules.md has an entry for each."""

from typing import Any

from gate.rules import (
    artifact_stale,
    class_balance,
    class_coverage,
    contract_changed,
    derived_rows,
    duplicates,
    feasibility,
    feature_availability,
    fold_coverage,
    group_concentration,
    group_count,
    group_identity,
    group_overlap,
    label_maturity,
    missing_rows,
    near_duplicates,
    partitions,
    predictions,
    preprocessing_fit,
    repeated_rows,
    replay,
    report_ambiguous,
    report_false,
    row_identity,
    row_size,
    split_replaced,
    target_leakage,
    test_reuse,
    time_order,
    unknown_rows,
    unrecorded,
)
from gate.rules.rule import Rule, RuleContext

SPLIT_RULES: tuple[Rule[RuleContext], ...] = (
    row_identity.RULE,
    group_identity.RULE,
    unknown_rows.RULE,
    missing_rows.RULE,
    repeated_rows.RULE,
    partitions.RULE,
    fold_coverage.RULE,
    group_overlap.RULE,
    group_count.RULE,
    row_size.RULE,
    feasibility.RULE,
    class_coverage.RULE,
    class_balance.RULE,
    group_concentration.RULE,
    time_order.RULE,
    label_maturity.RULE,
    feature_availability.RULE,
    target_leakage.RULE,
    duplicates.RULE,
    near_duplicates.RULE,
    derived_rows.RULE,
    preprocessing_fit.RULE,
    test_reuse.RULE,
    predictions.RULE,
    unrecorded.RULE,
    artifact_stale.RULE,
    replay.RULE,
)
REPORT_RULES = (report_false.RULE, report_ambiguous.RULE)  # evaluated over all contracts that share a report
# Evaluated against a base, each with a context of its own.
HISTORY_RULES: tuple[Rule[Any], ...] = (contract_changed.RULE, split_replaced.RULE)
RULES: tuple[Rule[Any], ...] = (*SPLIT_RULES, *REPORT_RULES, *HISTORY_RULES)
