"""How well each feature alone predicts the label."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gate.engine.templates import Fragment
from gate.measure.labels import MISSING_NUMBERS, get_labels
from gate.membership.ledger import Ledger

MAX_TREE_DEPTH = 8  # enough splits for a copy of a numeric target
MAX_CLASSIFIER_CLASSES = 63
MAX_FEATURE_VALUE = 1e30  # scikit-learn's trees store features as float32

type Arrays = dict[str, Any]  # x, y, and the row count of each pair as `rows`


def score_features(ledger: Ledger, features: tuple[str, ...], is_numeric: bool) -> dict[int, dict[str, float]]:
    """Return, by split and feature, the score over all held-out rows: R² for a target, else balanced accuracy."""
    names = {f"feature_{index}": feature for index, feature in enumerate(features)}
    ledger.load_columns("features", lambda columns: {name: columns.build_text_sql(names[name]) for name in names})
    target = t"number" if is_numeric else t"dense_rank() over (order by answer) - 1"
    ledger.db.execute(t"create table targets as select label, {target} as y from {get_labels(ledger)}")
    compute_score = _compute_r_squared if is_numeric else _compute_balanced_accuracy
    scores: dict[int, dict[str, float]] = defaultdict(dict)
    for column, feature in names.items():
        is_categorical = _load_value_counts(ledger, column)
        for split in range(len(ledger.layout.split_names)):
            train = _fetch_arrays(ledger, split, is_train=True, is_categorical=is_categorical)
            held_out = _fetch_arrays(ledger, split, is_train=False, is_categorical=is_categorical)
            if len(train["y"]) and len(np.unique(held_out["y"])) > 1:
                scores[split][feature] = compute_score(train, held_out)
    return dict(scores)


def _load_value_counts(ledger: Ledger, column: str) -> bool:
    """Merge equal rows into one with a weight. Return whether some value is neither a number nor a date."""
    ledger.db.execute(t"""
        create or replace table feature_values as
        select {column:identifier} as text, y, mask, count(*) as rows,
               coalesce(try_cast(text as double), epoch(try_cast(text as timestamp))) as x
        from ledger join features using (position) join targets using (label) group by {column:identifier}, y, mask""")
    query = t"select count(*) from feature_values where x is null and lower(text) not in ({MISSING_NUMBERS})"
    return bool(ledger.db.fetch_scalar(query))


def _fetch_arrays(ledger: Ledger, split: int, *, is_train: bool, is_categorical: bool) -> Arrays:
    """A category is encoded as its most common target in train, which puts similar categories side by side."""

    def build_values_sql(is_train: bool) -> Fragment:
        slots = (slot for slot in ledger.layout.get_partitions(split) if (slot.role == "train") == is_train)
        return t"(from feature_values where bit_count(mask & {ledger.layout.build_mask_sql(slots)}) > 0)"

    values = build_values_sql(is_train)
    if is_categorical:
        codes = t"select text, arg_min(y, (-rows, y)) as x from {build_values_sql(True)} group by text"
        values = t"(select codes.x, y, rows from {values} left join ({codes}) as codes using (text))"
    x = t"if(x is null or isnan(x), 'nan'::double, greatest({-MAX_FEATURE_VALUE}, least({MAX_FEATURE_VALUE}, x)))"
    return ledger.db.fetch_arrays(t"select {x} as x, y, rows from {values} order by all")


def _predict(tree: Any, train: Arrays, held_out: Arrays) -> Any:
    known = train["x"][~np.isnan(train["x"])]
    centre = np.median(known) if len(known) else 0  # so that float32 keeps large values, such as instants, apart
    tree.fit((train["x"] - centre)[:, None], train["y"], sample_weight=train["rows"])
    return tree.predict((held_out["x"] - centre)[:, None])


def _compute_balanced_accuracy(train: Arrays, held_out: Arrays) -> float:
    sizes = np.bincount(train["y"], train["rows"])
    if len(sizes) <= MAX_CLASSIFIER_CLASSES:
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=MAX_TREE_DEPTH, random_state=0)
    else:  # a classifier's work is rows times classes; a pure leaf of this tree gives the class's number all the same
        tree = DecisionTreeRegressor(max_depth=4 * len(sizes).bit_length(), random_state=0)
    with warnings.catch_warnings(action="ignore"):  # one line for each class looks like regression to scikit-learn
        predicted = _predict(tree, {**train, "rows": train["rows"] / sizes[train["y"]]}, held_out)
    is_right = np.rint(predicted) == held_out["y"]
    right, rows = (np.bincount(held_out["y"], weights) for weights in (held_out["rows"] * is_right, held_out["rows"]))
    return float(np.mean(right[rows > 0] / rows[rows > 0]))


def _compute_r_squared(train: Arrays, held_out: Arrays) -> float:
    y, rows = held_out["y"], held_out["rows"]
    errors = y - _predict(DecisionTreeRegressor(max_depth=MAX_TREE_DEPTH, random_state=0), train, held_out)
    return float(
        1 - np.average(errors**2, weights=rows) / np.average((y - np.average(y, weights=rows)) ** 2, weights=rows)
    )
