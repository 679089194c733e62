"""Run the recorded splitter again and compare its output with the membership."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.splitter import (
    CONSTRAINED,
    CUTOFF,
    HASH,
    MAX_SPLIT_INDEX,
    Stage,
    find_stage_issues,
    format_stages,
    parse_recorded_stages,
    parse_required_stages,
    serialize_stages,
)
from gate.model.measurements import Measurements
from gate.model.replay import ReplayResult
from gate.solve.cells import BoolArray, IntArray
from gate.solve.constrained import serialize_constraints
from gate.solve.constraints import SizeConstraints
from gate.solve.extension import apply_extension
from gate.solve.hashing import serialize_shares
from gate.solve.legacy import Compatibility, iter_compatibilities
from gate.solve.rows import UNASSIGNED, CannotDrawError, RowSource
from gate.solve.splitters import draw_splits, encode_by_appearance, get_library_versions
from gate.text.phrases import format_count

TRAIN_INDEX = 0
TEST_INDEX = 2  # among three partitions


def replay_split(
    contract: Contract,
    record: Json | None,
    rows: RowSource,
    measurements: Measurements,
    constraints: Sequence[SizeConstraints],
) -> ReplayResult:
    """Replay the artifact's splitter `record`, or the contract's splitter if `record` is None."""
    required = parse_required_stages(contract.splitter) if contract.splitter else []
    stages = parse_recorded_stages(record) if record else _infer_parameters(required, measurements)
    result = ReplayResult(
        format_stages(stages), contract_mismatch=_describe_contract_mismatch(required, stages, len(measurements.splits))
    )
    for stage in stages:
        for _, message in find_stage_issues(contract, stage, len(stages)):
            return replace(result, error=message)
    for stage in stages:
        if stage.is_random and stage.get("random_state") is None:
            return replace(result, skip_reason=f"{stage.name} has no random_state, so it cannot be drawn again")
    record = record or serialize_stages(stages)
    if record.get("is_edited") and stages[0].name != HASH:
        return replace(result, skip_reason="train rows were removed or edited after the split was drawn")
    if reason := _describe_missing_evidence(stages, record, measurements):
        return replace(result, skip_reason=reason, lacks_evidence=True)

    result = replace(result, versions=get_library_versions(stages))
    comparator = _Comparator(contract, rows, len(measurements.splits), len(measurements.splits[0].partitions))
    try:
        if "terms" not in record:
            record = {**record, "terms": serialize_terms(contract, stages[0], constraints)}
        variants = list(_iter_record_variants(contract, record, rows))
        is_mismatched, compatibility = comparator.find_closest_draw(variants)
    except CannotDrawError as error:
        return replace(result, error=str(error))
    if not is_mismatched.any():
        return replace(result, matches_unstable_sort=compatibility.group_sort != "stable")
    return replace(
        result,
        mismatched_positions=rows.get_positions()[is_mismatched].tolist(),
        differs_only_in_tie_order=comparator.matches_any_tie_order(variants),
    )


def serialize_terms(contract: Contract, stage: Stage, constraints: Sequence[SizeConstraints]) -> Json:
    """Return the artifact's `splitter.terms`: what the splitter takes from the contract."""
    if stage.name == HASH:
        return serialize_shares(contract, [partition.name for partition in constraints])
    return serialize_constraints(contract, constraints)


def find_later_rows(record: Json, rows: RowSource) -> tuple[BoolArray, BoolArray]:
    """Return masks of the rows that `make --extend` added, and of those appended to the source since the draw."""
    is_extension = np.zeros(len(rows.get_positions()), bool)
    for extension in record.get("extensions", ()):
        is_extension[rows.get_order(extension["ids"])] = True
    is_appended = ~is_extension & (np.cumsum(~is_extension) > record.get("rows", len(is_extension)))
    return is_extension, is_appended


def _infer_parameters(stages: list[Stage], measurements: Measurements) -> list[Stage]:
    """Complete the contract's `stages` with the `stratify` and `test_size` values that the observed split implies."""
    partitions = measurements.splits[0].partitions
    test_outputs = [partitions[-1:], partitions[1:2]]  # per stage
    if stages[-1].of == "test":
        test_outputs = [partitions[1:], partitions[-1:]]
    completed_stages = []
    for stage, test_output in zip(stages, test_outputs, strict=False):
        inferred: Json = {}
        if stage.name == CONSTRAINED:
            inferred["stratify"] = bool(measurements.classes)
        elif stage.lacks_size and stage.uses_groups:
            inferred["test_size"] = sum(next(iter(partition.groups.values())) for partition in test_output)
        elif stage.lacks_size:
            inferred["test_size"] = sum(partition.rows for partition in test_output)
        completed_stages.append(replace(stage, parameters={**inferred, **stage.parameters}))
    return completed_stages


def _describe_contract_mismatch(required: list[Stage], recorded: list[Stage], split_count: int) -> str | None:
    if len(required) <= len(recorded) and all(
        _matches_required_stage(required_stage, recorded_stage, split_count)
        for required_stage, recorded_stage in zip(required, recorded, strict=False)
    ):
        return None
    return f"the artifact records {format_stages(recorded)}; the contract requires {format_stages(required)}"


def _matches_required_stage(required: Stage, recorded: Stage, split_count: int) -> bool:
    """Compare only the parameters that the contract sets."""
    if (required.name, required.of) != (recorded.name, recorded.of):
        return False
    parameters = {name for name, value in required.parameters.items() if value is not None}
    if required.method.is_holdout and split_count == 1:
        # `n_splits` does not affect the first split, and keeping a later split is equivalent to changing the seed.
        parameters.discard("n_splits")
        if "random_state" in parameters:
            parameters.add("split")
    if "split" in parameters and (required.get("split") or 0) != (recorded.get("split") or 0):
        return False
    return all(required.get(name) == recorded.get(name) for name in parameters - {"split"})


def _describe_missing_evidence(stages: list[Stage], record: Json, measurements: Measurements) -> str | None:
    if measurements.repeated_id_count or measurements.missing_id_count:
        return "some row ids are repeated or missing"
    if measurements.has_source or record.get("row_order", "source") != "source" or not _needs_row_order(stages):
        return None
    return f"without a `source`, the order in which {stages[0].name} received the rows is not known"


def _needs_row_order(stages: list[Stage]) -> bool:
    return any(stage.method.unit == "rows" and stage.name != CUTOFF for stage in stages)


def _iter_record_variants(contract: Contract, record: Json, rows: RowSource) -> Iterator[Json]:
    """Yield `record` with each combination of the sort orders that it omits. The seed is never varied."""
    stages = parse_recorded_stages(record)

    def list_value_orders(key: str, column: str, is_used: bool) -> list[str]:
        if key in record or not is_used or stages[0].fills_all_partitions:
            return [record.get(key, "text")]
        codes_by_order = {
            "text": rows.get_codes(column),
            "number": rows.get_codes(column, "number"),
            "appearance": encode_by_appearance(rows.get_codes(column)),
        }
        return _list_distinct_orders(codes_by_order)

    row_orders = [record.get("row_order", "source")]
    if row_orders == ["time"] and not contract.rows.time:
        raise CannotDrawError("splitter.row_order is `time`, but the contract has no rows.time")
    if "row_order" not in record and _needs_row_order(stages):
        names = ["source", "time", "id"] if contract.rows.time else ["source", "id"]
        row_orders = _list_distinct_orders({name: rows.get_order(name) for name in names})
    group_orders = list_value_orders("group_order", "group_0", any(stage.uses_groups for stage in stages))
    label_orders = list_value_orders("label_order", "label", any(stage.uses_labels for stage in stages))
    for row_order, group_order, label_order in product(row_orders, group_orders, label_orders):
        yield {**record, "row_order": row_order, "group_order": group_order, "label_order": label_order}


def _list_distinct_orders(arrays_by_order: dict[str, IntArray]) -> list[str]:
    """Return the first key of each distinct array."""
    order_by_content: dict[bytes, str] = {}
    for order, array in arrays_by_order.items():
        order_by_content.setdefault(array.tobytes(), order)
    return list(order_by_content.values())


@dataclass(frozen=True)
class _Comparator:
    """Compares splitter output with the observed membership."""

    contract: Contract
    rows: RowSource
    split_count: int
    partition_count: int

    def find_closest_draw(self, variants: list[Json]) -> tuple[BoolArray, Compatibility]:
        """Return the smallest mask of mismatched rows over `variants` and scikit-learn releases, and its behaviour."""
        closest = None
        for compatibility, record in product(iter_compatibilities(parse_recorded_stages(variants[0])), variants):
            is_mismatched = self._find_mismatches(record, compatibility)
            if closest is None or is_mismatched.sum() < closest[0].sum():
                closest = (is_mismatched, compatibility)
            if not is_mismatched.any():
                break
        assert closest is not None
        return closest

    def matches_any_tie_order(self, variants: list[Json]) -> bool:
        """Return whether `GroupKFold` gives the membership with some order of equal-sized groups."""
        stages = parse_recorded_stages(variants[0])
        if not any(stage.sorts_groups_by_size for stage in stages):
            return False
        compatibilities = [option for option in iter_compatibilities(stages) if option.group_sort == "stable"]
        for compatibility, record in product(compatibilities, variants):
            with suppress(CannotDrawError):
                if not self._find_mismatches(record, compatibility, use_observed_tie_order=True).any():
                    return True
        return False

    def _find_mismatches(
        self, record: Json, compatibility: Compatibility, use_observed_tie_order: bool = False
    ) -> BoolArray:
        """Return a mask of the rows that the splitter assigns to another partition, in any split."""
        stages = parse_recorded_stages(record)
        row_count = len(self.rows.get_positions())
        is_extension, is_appended = find_later_rows(record, self.rows)

        # One stage gives two partitions. If the membership has three, either folds divide the rows outside a fixed
        # test set, or a holdout separates the test set from the other two.
        is_partial = self._is_partial_splitter(record)
        has_fixed_test = is_partial and self.split_count > 1 and not stages[0].method.is_holdout
        is_fixed_test = np.zeros(row_count, bool)
        if has_fixed_test:
            is_fixed_test = self.rows.get_assignment(0) == TEST_INDEX

        def get_observed(split_index: int) -> IntArray:
            observed = self.rows.get_assignment(split_index)
            if is_partial and not has_fixed_test:
                return np.where(observed > TRAIN_INDEX, observed - 1, observed)
            return observed

        def compare_split(expected: IntArray, split_index: int) -> BoolArray:
            expected[is_appended] = TRAIN_INDEX
            expected[is_fixed_test] = TEST_INDEX
            for extension in record.get("extensions", ()):
                apply_extension(self.contract, extension, self.rows, expected, stages[0].get("random_state") or 0)
            observed = get_observed(split_index)
            # Other rules report a row that is missing or in several partitions.
            min_compared_index = UNASSIGNED if self.contract.membership.unused_allowed else TRAIN_INDEX
            return (observed >= min_compared_index) & np.not_equal(observed, expected)

        input_rows = self.rows.get_order(record["row_order"])
        input_rows = input_rows[~(is_extension | is_appended | is_fixed_test)[input_rows]]
        observed_splits = []
        if use_observed_tie_order:
            observed_splits = [get_observed(split_index) for split_index in range(self.split_count)]
        assignments = draw_splits(self.contract, record, self.rows, input_rows, compatibility, observed_splits)

        if self.split_count == 1:  # the first split of a holdout splitter, or any one fold
            candidate_count = 1 if stages[-1].method.is_holdout else MAX_SPLIT_INDEX + 1
            masks = (compare_split(expected, 0) for expected in islice(assignments, candidate_count))
            return min(masks, key=np.count_nonzero)
        is_mismatched = np.zeros(row_count, bool)
        drawn_count = 0
        for expected in assignments:
            if drawn_count == self.split_count:
                raise CannotDrawError(f"it gives more than {format_count(self.split_count, 'split')}")
            is_mismatched |= compare_split(expected, drawn_count)
            drawn_count += 1
        if drawn_count < self.split_count:
            raise CannotDrawError(
                f"it gives {format_count(drawn_count, 'split')}; the membership has {self.split_count:,}"
            )
        return is_mismatched

    def _is_partial_splitter(self, record: Json) -> bool:
        """Return whether a single stage accounts for three partitions. Any other difference in count is an error."""
        stages = parse_recorded_stages(record)
        if stages[0].fills_all_partitions:
            output_count = len(record["terms"]["partitions"])
        elif len(stages) == 1 and self.partition_count == 3:
            return True
        else:
            output_count = len(stages) + 1
        if output_count != self.partition_count:
            raise CannotDrawError(
                f"it gives {format_count(output_count, 'partition')}; the membership has {self.partition_count}"
            )
        return False
