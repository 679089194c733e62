"""The model's predictions, scored with each row and with each group counting the same."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gate.contract.model import Membership
from gate.contract.rule_settings import PredictionSettings
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.references import list_column_names
from gate.fields.spellings import resolve_entries
from gate.formats import scan_file
from gate.formats.files import list_table_files
from gate.measure.groups import get_groups
from gate.measure.labels import build_answer_sql, build_classes_sql, get_labels
from gate.membership.entries import build_entry_key_sql, build_listed_id_sql, list_entry_headings
from gate.membership.layout import SplitPartition
from gate.membership.ledger import Ledger
from gate.model.measurements import RowGroupCounts, Score
from gate.text.phrases import conjugate_verb, format_share

RESAMPLE_COUNT = 1000
SEED = 0


def score_predictions(
    ledger: Ledger, predictions: PredictionSettings, is_numeric: bool
) -> tuple[dict[int, tuple[Score, ...]], dict[int, tuple[str, ...]]]:
    """Return, by split, the scores and why some rows have none. An invalid table is only reported: it never blocks."""
    try:
        outcomes = _create_outcomes(ledger, predictions, is_numeric)
    except InputError as error:
        return {}, {0: (str(error),)}
    scores: dict[int, tuple[Score, ...]] = defaultdict(tuple)
    reasons: dict[int, tuple[str, ...]] = defaultdict(tuple)
    metric = "mean absolute error" if is_numeric else "accuracy"
    for slot in ledger.layout.slots:
        if slot.role == "train":
            continue
        groups = _fetch_group_outcomes(ledger, outcomes, slot)
        labelled_count = int(groups["labelled_count"] @ groups["group_count"])
        scored_count = int(groups["scored_count"] @ groups["group_count"])
        if scored_count:
            scores[slot.split] += tuple(_score_subsets(slot.name, metric, groups))
        if 0 < scored_count < labelled_count:
            unscored_count = labelled_count - scored_count
            rows = format_share(unscored_count, labelled_count, ledger.contract.row_noun)
            reasons[slot.split] += (
                f"{rows} of {slot.name} {conjugate_verb(unscored_count, 'has')} no single prediction",
            )
    if not scores:
        return {}, {0: ("no held-out row has a prediction of the label's kind",)}
    return scores, reasons


def _load_predictions(ledger: Ledger, predictions: PredictionSettings) -> Fragment:
    """Return a relation (id, prediction)."""
    db, contract = ledger.db, ledger.contract
    by_position = bool(contract.source) and not ledger.source.has_id
    expected_columns = {predictions.column, *list_entry_headings(contract, by_position), *list_column_names(contract)}
    scans = [scan_file(db, file, expected_columns) for file in list_table_files(contract.paths, predictions.table)]
    if by_position:
        columns, key = build_entry_key_sql(replace(contract, membership=Membership()), scans, True)
    else:
        columns, key = build_listed_id_sql(contract, scans)
    columns.load(db, "predictions", {"id": key, "prediction": columns.build_text_sql(predictions.column)})
    return t"{resolve_entries(db, t'predictions', 'id', t'ledger', 'id')}"


def _create_outcomes(ledger: Ledger, settings: PredictionSettings, is_numeric: bool) -> Fragment:
    """Return a table (name, mask, labelled_count, scored_count, total), with a row for each group and mask."""
    predictions, labels = _load_predictions(ledger, settings), get_labels(ledger)
    value = t"try_cast(prediction as double)"
    if is_numeric:
        predicted_answer: Fragment = t"prediction"
        outcome = t"case when abs({value}) < 1e150 then abs(number - {value}) end"
    else:
        predicted_answer = build_answer_sql(build_classes_sql(t"prediction"))
        # 1.0 and True are how a program writes the classes 1 and true.
        is_correct = t"""coalesce(answer = predicted_answer or try_cast(answer as double) = {value}
            or (lower(prediction) in ('true', 'false')
                and try_cast(answer as boolean) = try_cast(prediction as boolean)), false)"""
        is_probability = t"{value} % 1 <> 0 and prediction not in (select answer from {labels})"
        outcome = t"case when prediction is not null and ({is_probability}) is not true then {is_correct}::integer end"
    group = t"coalesce(group_0, id)" if ledger.contract.levels else t"id"
    ledger.db.execute(t"""
        create table outcomes as
        with unambiguous as (select id, min(prediction) as prediction from {predictions}
                             group by id having min(prediction) = max(prediction)),
             answers as (select prediction, {predicted_answer} as predicted_answer
                         from (select distinct prediction from unambiguous)),
             row_outcomes as (select distinct id, {group} as name, mask, {outcome} as outcome
                              from ledger join {labels} using (label)
                              left join unambiguous using (id) left join answers using (prediction))
        select name, mask, count(*) as labelled_count, count(outcome) as scored_count,
               coalesce(list_sum(list_sort(list(outcome))), 0) as total
        from row_outcomes group by name, mask""")
    return t"outcomes"


def _fetch_group_outcomes(ledger: Ledger, outcomes: Fragment, slot: SplitPartition) -> dict[str, Any]:
    """Return each distinct outcome of a group, with how many groups have it. Sorting makes float sums repeatable."""
    layout = ledger.layout
    is_known = t"false"
    if ledger.contract.levels:
        train = layout.build_mask_sql(other for other in layout.get_partitions(slot.split) if other.role == "train")
        is_known = t"name in (select name from {get_groups(ledger, 0)} where bit_count(mask & {train}) > 0)"
    return ledger.db.fetch_arrays(t"""
        select is_known, labelled_count, scored_count, total, count(*) as group_count
        from (select {is_known} as is_known, cast(sum(labelled_count) as bigint) as labelled_count,
                     cast(sum(scored_count) as bigint) as scored_count,
                     cast(list_sum(list_sort(list(total))) as double) as total
              from {outcomes} where bit_count(mask & {layout.build_mask_sql([slot])}) > 0 group by name)
        group by all order by all""")


def _score_subsets(partition: str, metric: str, groups: dict[str, Any]) -> Iterator[Score]:
    is_scored, is_known = groups["scored_count"] > 0, groups["is_known"]
    subsets = {"all": is_scored}
    if (is_scored & is_known).any():
        subsets |= {"known": is_scored & is_known, "new": is_scored & ~is_known}
    for subset, is_member in subsets.items():
        if is_member.any():
            arrays = (groups[name][is_member] for name in ("scored_count", "total", "group_count"))
            yield _compute_score(partition, subset, metric, *arrays)


def _compute_score(partition: str, subset: str, metric: str, row_counts: Any, totals: Any, group_counts: Any) -> Score:
    """Resampling whole groups with replacement is a multinomial draw over their distinct outcomes."""
    group_count = int(group_counts.sum())
    means = totals / row_counts

    def estimate(weights: Any) -> tuple[float, float]:
        pooled = (weights * totals).sum() / (weights * row_counts).sum()
        return float(pooled), float((weights * means).sum() / group_count)

    intervals: list[tuple[float, float] | None] = [None, None]
    if group_count > 1:
        rng = np.random.default_rng(SEED)
        samples = [estimate(rng.multinomial(group_count, group_counts / group_count)) for _ in range(RESAMPLE_COUNT)]
        intervals = [(float(low), float(high)) for low, high in np.percentile(samples, [2.5, 97.5], axis=0).T]
    counts = RowGroupCounts(int(row_counts @ group_counts), group_count)
    return Score(partition, subset, metric, counts, *estimate(group_counts), intervals[0], intervals[1])
