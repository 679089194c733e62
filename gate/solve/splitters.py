"""Run a splitter from its record in the artifact, and build that record from a scikit-learn object."""

import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from numbers import Integral, Real
from typing import Any
lazy from importlib.metadata import version

import numpy as np
lazy from sklearn import model_selection

import gate
from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.rule_settings import Steps
from gate.contract.splitter import CONSTRAINED, CUTOFF, HASH, METHODS, Stage, parse_recorded_stages, serialize_stages
from gate.contract.values import parse_instant
from gate.errors import GateError
from gate.solve import legacy
from gate.solve.cells import BoolArray, IntArray
from gate.solve.constrained import draw_constrained
from gate.solve.hashing import draw_by_hash
from gate.solve.rows import UNASSIGNED, CannotDrawError, RowSource
from gate.text.phrases import format_count, join_words

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
MISSING_TIME = np.iinfo(np.int64).min

IndexPair = tuple[IntArray, IntArray]  # train indices, test indices


def draw_splits(
    contract: Contract,
    record: Json,
    rows: RowSource,
    input_rows: IntArray,
    compatibility: legacy.Compatibility = legacy.CURRENT,
    observed_splits: Sequence[IntArray] = (),
) -> Iterator[IntArray]:
    """Yield, per split, each row's partition index: 0 for train, then the held-out partitions in order.

    Args:
        input_rows: The row indices that the splitter receives, in that order. All other rows are unassigned.
        compatibility: The behaviour of scikit-learn to reproduce.
        observed_splits: If given, `GroupKFold` orders equal-sized groups so as to match these assignments.
    """
    return _SplitterRunner(contract, record, rows, compatibility, observed_splits).iter_assignments(input_rows)


def get_library_versions(stages: list[Stage]) -> dict[str, str]:
    """Return the installed version of each library that determines the output of `stages`."""
    names = {stage.name for stage in stages}
    versions = {}
    if names - {CONSTRAINED, CUTOFF, HASH}:
        versions["numpy"] = version("numpy")
        versions["scikit-learn"] = version("scikit-learn")
    if CONSTRAINED in names:
        versions["split-gate"] = gate.__version__
    return versions


class _SplitterRunner:
    def __init__(
        self,
        contract: Contract,
        record: Json,
        rows: RowSource,
        compatibility: legacy.Compatibility,
        observed_splits: Sequence[IntArray],
    ) -> None:
        self._contract = contract
        self._record = record
        self._rows = rows
        self._compatibility = compatibility
        self._observed_splits = observed_splits
        self._split_index = 0  # of the split that is being drawn

    def iter_assignments(self, input_rows: IntArray) -> Iterator[IntArray]:
        for partitions in self._iter_partitions(input_rows):
            assignment = np.full(len(self._rows.get_positions()), UNASSIGNED)
            for partition_index, row_indices in enumerate(partitions):
                assignment[row_indices] = partition_index
            yield assignment
            self._split_index += 1

    def _iter_partitions(self, input_rows: IntArray) -> Iterator[Sequence[IntArray]]:
        """Yield, per split, the row indices of each partition."""
        first, *later_stages = parse_recorded_stages(self._record)
        if first.name == CONSTRAINED:
            yield draw_constrained(self._contract, self._record, self._rows, input_rows)
        elif first.name == HASH:
            yield draw_by_hash(self._contract, self._record, self._rows, input_rows)
        elif not later_stages:
            yield from self._run_stage(first, input_rows, test_partitions=[1])
        elif later_stages[0].of == "train":
            for development, test in self._run_stage(first, input_rows, test_partitions=[2]):
                for train, validation in self._run_stage(later_stages[0], development, test_partitions=[1]):
                    yield train, validation, test
        else:
            for train, held_out in self._run_stage(first, input_rows, test_partitions=[1, 2]):
                for validation, test in self._run_stage(later_stages[0], held_out, test_partitions=[2]):
                    yield train, validation, test

    def _run_stage(self, stage: Stage, input_rows: IntArray, test_partitions: list[int]) -> Iterator[IndexPair]:
        """Yield pairs of row indices. The stage's test output becomes the partitions with `test_partitions`."""
        if stage.name == CUTOFF:
            pairs = iter([self._split_at_cutoff(stage, input_rows)])
        else:
            pairs = self._run_scikit_learn(stage, input_rows)
        if (kept_index := stage.get("split")) is not None:
            kept_pair = next(islice(pairs, kept_index, None), None)
            if kept_pair is None:
                raise CannotDrawError(f"it has no split {kept_index}; `split` counts from 0")
            pairs = iter([kept_pair])
        if self._observed_splits and stage.sorts_groups_by_size:
            pairs = self._apply_observed_tie_order(pairs, input_rows, test_partitions)
        for train, test in pairs:
            yield input_rows[train], input_rows[test]

    def _split_at_cutoff(self, stage: Stage, input_rows: IntArray) -> IndexPair:
        noun = self._contract.row_noun
        times = self._rows.get_times()[input_rows]
        if missing_count := int((times == MISSING_TIME).sum()):
            raise CannotDrawError(
                f"there is no time for {format_count(missing_count, noun)}; each needs a rows.time value"
            )
        cutoff = parse_instant(stage.get("at")) if stage.get("at") else self._contract.time.cutoff
        assert cutoff is not None
        gap = self._contract.time.gap or timedelta()
        test_start = (cutoff - EPOCH) // MICROSECOND
        if isinstance(gap, Steps):
            step_times = self._rows.get_step_times()
            first_gap_step = int(np.searchsorted(step_times, test_start)) - gap.count
            train = np.flatnonzero(np.searchsorted(step_times, times) < first_gap_step)
        else:
            train = np.flatnonzero(times < test_start - gap // MICROSECOND)
        test = np.flatnonzero(times >= test_start)
        if not len(train):
            raise CannotDrawError(f"no {noun} is on the earlier side of the cutoff {cutoff}")
        if not len(test):
            raise CannotDrawError(f"no {noun} is on the later side of the cutoff {cutoff}")
        return train, test

    def _run_scikit_learn(self, stage: Stage, input_rows: IntArray) -> Iterator[IndexPair]:
        labels = None
        if stage.uses_labels:
            labels = self._encode_column("label", "label_order")[input_rows]
        if not stage.uses_groups:
            yield from _call_splitter(stage, len(input_rows), labels, None)
            return
        groups = self._encode_column("group_0", "group_order")[input_rows]
        if stage.sorts_groups_by_size and self._compatibility.group_sort != "stable":
            groups = legacy.encode_groups_in_sort_order(groups, self._compatibility.group_sort)
        for train, test in _call_splitter(stage, len(input_rows), labels, groups):
            if self._compatibility.shuffle_counts_only and legacy.is_shuffled_stratified_group_k_fold(stage):
                yield _convert_mask(legacy.convert_to_count_shuffle(groups, test, stage.get("random_state")))
            else:
                yield train, test

    def _apply_observed_tie_order(
        self, folds: Iterator[IndexPair], input_rows: IntArray, test_partitions: list[int]
    ) -> Iterator[IndexPair]:
        """Replace each fold with the observed one, if another order of equal-sized groups gives that."""
        groups = self._rows.get_codes("group_0")[input_rows]
        was_tested = np.zeros(len(input_rows), bool)
        for train, test in folds:
            observed = self._observed_splits[min(self._split_index, len(self._observed_splits) - 1)]
            is_observed = np.isin(observed[input_rows], test_partitions)
            is_match = legacy.is_equal_up_to_tie_order(groups, test, is_observed)
            if len(self._observed_splits) == 1:  # it is compared with every fold
                yield _convert_mask(is_observed) if is_match else (train, test)
                continue
            if not is_match or (was_tested & is_observed).any():
                raise CannotDrawError(f"no order of equal-sized groups gives split {self._split_index}")
            was_tested |= is_observed
            yield _convert_mask(is_observed)

    def _encode_column(self, column: str, order_key: str) -> IntArray:
        """Return integer codes that sort like the original values. A splitter depends only on that order."""
        order = self._record.get(order_key, "text")
        if order == "appearance":
            return encode_by_appearance(self._rows.get_codes(column))
        return self._rows.get_codes(column, order)


def _call_splitter(
    stage: Stage, row_count: int, labels: IntArray | None, groups: IntArray | None
) -> Iterator[IndexPair]:
    options = {name: stage.get(name) for name in stage.method.defaults if name not in ("split", "stratify")}
    if "n_splits" in options and stage.method.is_holdout and "n_splits" not in stage.parameters:
        options["n_splits"] = (stage.get("split") or 0) + 1
    indices = np.arange(row_count)
    try:
        if stage.name == "train_test_split":
            pairs = iter([model_selection.train_test_split(indices, stratify=labels, **options)])
        else:
            pairs = getattr(model_selection, stage.name)(**options).split(indices, labels, groups)
        while True:
            with warnings.catch_warnings(action="ignore"):  # about rare classes, which the audit reports itself
                pair = next(pairs, None)
            if pair is None:
                return
            yield pair
    except (ValueError, TypeError) as error:
        message = " ".join(str(error).split())
        raise CannotDrawError(f"scikit-learn says: {message}") from error


def _convert_mask(is_test: BoolArray) -> IndexPair:
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def encode_by_appearance(codes: IntArray) -> IntArray:
    """Renumber `codes` in order of first appearance, as `pandas.factorize` does."""
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def describe_splitter(
    splitter: object,
    *,
    groups: Any = None,
    labels: Any = None,
    row_order: list[str] | None = None,
    split: int | None = None,
) -> Json:
    """Return the artifact's record of a scikit-learn splitter object.

    Args:
        groups, labels: The arguments of `splitter.split`.
        row_order: The row ids in the order that the splitter received them, if that is not source order.
        split: The index of the split that was kept, if only one was.
    """
    name = type(splitter).__name__
    if name not in METHODS or not type(splitter).__module__.startswith("sklearn."):
        class_names = join_words((method for method in METHODS if method[0].isupper()), "or")
        raise GateError(f"{name} cannot be replayed; record the split without a splitter, or use {class_names}")
    attributes = {**getattr(splitter, "cvargs", {}), **vars(splitter), "split": split}
    parameters = {}
    for parameter in METHODS[name].defaults:
        value = _to_json_scalar(attributes.get(parameter))
        if value is not None:
            parameters[parameter] = value
    stage = Stage(name, parameters)
    record = serialize_stages([stage])
    if stage.uses_groups and (group_order := _detect_sort_order(groups)):
        record["group_order"] = group_order
    if stage.uses_labels and (label_order := _detect_sort_order(labels)):
        record["label_order"] = label_order
    if row_order:
        record["row_order"] = row_order
    return record


def _to_json_scalar(value: object) -> bool | int | float | None:
    """Return None for any other type. That includes `RandomState`, whose state before the split is unknown."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    return None


def _detect_sort_order(values: Any) -> str | None:
    """Return "text", "number" or None. Consecutive integers give None: they may encode other values in any order."""
    if values is None:
        return None
    distinct_values = set(np.asarray(values).ravel().tolist())
    if all(isinstance(value, str) for value in distinct_values):
        return "text"
    count = len(distinct_values)
    is_encoding = distinct_values in (set(range(count)), set(range(1, count + 1)))
    if all(isinstance(value, Real) for value in distinct_values) and not is_encoding:
        return "number"
    return None
