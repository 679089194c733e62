"""`gate.audit`."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gate.api.checking import AnyPath
from gate.api.entries import By, PartitionEntries, SplitTuples, normalize_splits
from gate.api.errors import translate_errors
from gate.api.frames import Frame, is_table
from gate.api.lookups import LookupStager
from gate.api.matching import RowMatcher
from gate.api.report import Report
from gate.api.staging import to_json_value, write_parquet
from gate.api.tables import SOURCE, build_membership_lists, is_table_mapping, resolve_field
from gate.api.values import count_rows, is_frame
from gate.contract.artifact import Artifact, Json
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.paths import PathResolver
from gate.contract.read import MAX_CONTRACT_BYTES, parse_contract
from gate.contract.text import read_text
from gate.contract.tree import parse_yaml
from gate.engine.database import Database, Engine
from gate.errors import GateError
from gate.fields.references import list_column_names, list_declared_names, list_root_names
from gate.formats.scan import normalize_column_name
from gate.membership.detection.column_names import derive_noun
from gate.model.result import Audit, Result
from gate.pipeline.session import audit_contract
from gate.text.phrases import join_words, suggest_name

CONTRACT_NAME = "gate.audit"  # results show this in place of a contract's path
FILE_KEYS = ("source", "membership", "stage", "reports", "dependents", "splitter", "predictions")
FIELD_KEYS = ("column", "pattern", "unordered", "any", "lookup")
ARTIFACT_RULES = ("unrecorded", "artifact-stale")


@translate_errors
def audit(
    data: Any = None,
    splits: Mapping[str, Any] | SplitTuples | None = None,
    *,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    cv: Any = None,
    split: Any = None,
    fold: Any = None,
    id: Any = None,
    groups: Any = None,
    label: Any = None,
    time: Any = None,
    by: By | None = None,
    contract: Mapping[str, Any] | AnyPath | None = None,
    **terms: Any,
) -> Report:
    """Audit a split that is in memory, by the same rules as `split-gate check`. Nothing is kept on disk.

    Args:
        data: Every row: a pandas or polars frame, an Arrow table, a Hugging Face `Dataset`, a mapping of columns, a
            list of records or an array. Optional if `groups` or `label` are arrays, or if each partition is a table.
            A mapping from partition to table, such as a `DatasetDict`, is a whole split.
        splits: A mapping from partition to rows, or (train, test) pairs.
        train, validation, test: The rows of one partition: positions, ids, a mask or a table.
        cv: A scikit-learn splitter, which is run on `data`, `label` and `groups`; or what one yields.
        split, fold: Each row's partition, or its fold.
        id, groups, label, time: Like `split` and `fold`, a column's name or the values. `groups` may also map nouns to
            those, for several levels.
        by: Whether integers are "ids" or "positions", where they could be either.
        contract: Requirements as a mapping of contract keys, or a contract file, whose data files are ignored.
        terms: Further partitions, such as `val=` or `holdout=`, and contract keys, such as
            `partitions={"train": {}, "test": {"rows": "20%"}}`.

    Raises:
        GateError: The arguments do not describe a split. Data that cannot be audited gives the verdict ERROR.
    """
    document = {"version": 1, **_read_terms(contract), **terms}
    declared_names = list(document["partitions"]) if isinstance(document.get("partitions"), Mapping) else []
    partitions = {"train": train, "validation": validation, "test": test}
    for name in terms:
        if name in DEFAULT_ROLES or name in declared_names:
            partitions[name] = document.pop(name)
    partitions = {name: rows for name, rows in partitions.items() if rows is not None}

    has_train = any(DEFAULT_ROLES.get(name) == "train" for name in partitions)
    form_count = has_train + sum(form is not None for form in (splits, cv, split, fold))
    if form_count > 1 or (partitions and (split is not None or fold is not None)):
        raise GateError("give the split in one way: as train and test, splits, cv, split or fold")
    if is_frame(data) and is_frame(splits):
        data, splits = None, {"train": data, "test": splits}
    elif is_table_mapping(data) and not form_count:
        data, splits = None, data
    elif isinstance(data, Mapping) and data and all(map(is_frame, data.values())):
        raise GateError(f"data already has the partitions {join_words(map(str, data))}; give no other split with it")

    row_arguments = {"id": id, "label": label, "time": time}
    level_arguments = _parse_group_levels(groups)
    source = None
    if data is not None:
        source = Frame.from_data(data, SOURCE)
    elif not any(map(is_table, [*partitions.values(), *(splits.values() if isinstance(splits, Mapping) else ())])):
        source = _create_empty_source([*row_arguments.values(), split, fold, *level_arguments.values()])
    data_columns = list(source.columns) if source else []
    if source and not data_columns:  # groups and labels alone are not the rows' contents
        document.setdefault("duplicates", False)
    document["rows"] = dict(document.get("rows", {}))
    for name, value in row_arguments.items():
        if value is not None:
            document["rows"][name] = resolve_field(value, name, data, source)
    if level_arguments:
        document["groups"] = {noun: resolve_field(value, noun, data, source) for noun, value in level_arguments.items()}

    tables = {}
    if source:
        tables[SOURCE] = source
        document["source"] = {"path": SOURCE, "format": "parquet"}
    membership: Json = {}
    membership_lists = None
    if split is not None:
        membership["column"] = resolve_field(split, "split", data, source)
    elif fold is not None:
        membership["fold"] = resolve_field(fold, "fold", data, source)
    else:
        if hasattr(cv, "split"):
            splits, membership = _run_splitter(cv, source, document)
        elif cv is not None:
            splits = cv
        all_splits = [_rename_partitions(each, declared_names) for each in normalize_splits(splits, partitions)]
        if not all_splits:
            raise GateError("say how the rows are split: with train= and test=, split=, fold= or cv=")
        if source:
            matcher = RowMatcher(data, source, data_columns, _find_group_columns(document.get("groups"), source))
            id_field = document["rows"].get("id")
            membership_lists, membership["holds"] = build_membership_lists(all_splits, by, matcher, id_field)
        elif len(all_splits) == 1 and all(map(is_table, all_splits[0].values())):
            tables, membership = _read_partition_tables(all_splits[0])
        else:
            membership_lists, _ = build_membership_lists(all_splits, by)
    document["membership"] = membership | document.get("membership", {})
    base_directory = Path(contract).parent if isinstance(contract, str | os.PathLike) else Path()
    return Report(Result((_audit_tables(document, tables, membership_lists, base_directory),)))


def _read_terms(contract: Mapping[str, Any] | AnyPath | None) -> Json:
    """Return the keys of `contract`. Those of a file are returned without the keys that name other files."""
    if contract is None or isinstance(contract, Mapping):
        return dict(contract or {})
    display_path = os.fspath(contract)
    document = parse_yaml(read_text(Path(contract), display_path, MAX_CONTRACT_BYTES), display_path).value
    if not isinstance(document, dict):
        raise GateError(f"{display_path}: this is not a contract")
    terms = {key: value for key, value in document.items() if key not in FILE_KEYS}
    terms["rows"] = {key: value for key, value in (terms.get("rows") or {}).items() if key != "exclude"}
    membership = document.get("membership") or {}
    terms["membership"] = {key: value for key, value in membership.items() if key in ("scheme", "unused")}
    return terms


def _parse_group_levels(groups: Any) -> dict[str, Any]:
    """Return the argument `groups` as a mapping from each level's noun to its field or values."""
    if groups is None:
        return {}
    if isinstance(groups, Mapping) and groups.keys().isdisjoint(FIELD_KEYS):
        return dict(groups)
    name = groups if isinstance(groups, str) else getattr(groups, "name", None)
    if isinstance(name, str) and name:
        return {derive_noun(name): groups}
    return {"group": groups}


def _find_group_columns(setting: Any, source: Frame) -> list[str]:
    """Return the columns of `source` that the contract's `groups` names, at any depth."""
    if isinstance(setting, Mapping):
        setting = list(setting.values())
    if isinstance(setting, list | tuple):
        return [name for item in setting for name in _find_group_columns(item, source)]
    name = source.find_name(setting)
    return [name] if name else []


def _create_empty_source(arguments: list[Any]) -> Frame | None:
    """Without `data`, the first array among `arguments` gives the row count."""
    for argument in arguments:
        if argument is not None and not isinstance(argument, str | Mapping):
            return Frame(count_rows(argument))
    return None


def _rename_partitions(split: PartitionEntries, declared_names: list[str]) -> PartitionEntries:
    """Use the contract's name for a partition that is given by a synonym, such as `val` for `validation`."""
    renamed = {}
    for name, rows in split.items():
        role = DEFAULT_ROLES.get(name)
        synonyms = [each for each in declared_names if role and DEFAULT_ROLES.get(each) == role]
        if len(synonyms) == 1 and synonyms[0] not in split and synonyms[0] not in renamed:
            renamed[synonyms[0]] = rows
        else:
            renamed[name] = rows
    return renamed


def _read_partition_tables(split: PartitionEntries) -> tuple[dict[str, Frame], Json]:
    """Return each partition's table by file name, and the `membership` that names those files."""
    tables = {}
    files = {}
    for index, (name, table) in enumerate(split.items()):
        files[name] = name if name.isalnum() else f"table {index}"
        frame = tables[files[name]] = Frame.from_data(table, name)
        if frame.row_count and not frame.columns:
            raise GateError(f"{name} has no dense columns to compare; give data, and each partition's positions")
    return tables, {"files": files, "format": "parquet"}


def _run_splitter(cv: Any, source: Frame | None, document: Json) -> tuple[SplitTuples, Json]:
    """Return the splits that `cv` yields, and the `membership` settings that its class implies."""
    if isinstance(cv, str):
        raise GateError(f"cv must be a splitter or its splits, not {cv!r}; give a column's name as fold=")
    if source is None:
        raise GateError("cv needs the data that it splits")
    class_name = type(cv).__name__
    groups = None
    if "Group" in class_name or not type(cv).__module__.startswith("sklearn."):  # the others warn about `groups`
        level = next(iter(document.get("groups", {}).values()), None)
        if isinstance(level, Mapping) and level.keys().isdisjoint({"pattern", "lookup"}):
            level = level.get("column")
        groups = source.find_column(level)
        if groups is None and "Group" in class_name and document.get("groups"):
            raise GateError(
                f"{class_name} needs groups as a column or an array, not as a computed field; give its splits"
            )
    labels = source.find_column(document["rows"].get("label"))
    splits = list(cv.split(np.arange(source.row_count), labels, groups))
    if class_name.endswith("KFold") and not class_name.startswith("Repeated"):
        return splits, {"scheme": "kfold"}
    if class_name == "TimeSeriesSplit":
        return splits, {"unused": "allowed"}
    return splits, {}


def _audit_tables(
    document: Json, tables: Mapping[str, Frame], membership_lists: list[Json] | None, base_directory: Path
) -> Audit:
    with Engine() as engine:
        directory = engine.create_scratch_path().resolve()
        directory.mkdir()
        db = Database(engine)
        contract = _parse_document(LookupStager(db, base_directory, directory).stage_tables(document), directory)
        for file_name, frame in tables.items():
            write_parquet(db, directory / file_name, frame, _select_columns(contract, frame))
        audit = audit_contract(contract, Artifact(CONTRACT_NAME, membership=membership_lists), engine)
    checks = {rule: check for rule, check in audit.checks.items() if rule not in ARTIFACT_RULES}
    return replace(audit, checks=checks)


def _parse_document(document: Json, directory: Path) -> Contract:
    settings = {key: value for key, value in document.items() if not isinstance(value, Mapping) or value}
    text = json.dumps(settings, default=to_json_value)
    try:
        contract = parse_contract(text, PathResolver(directory, directory, directory), CONTRACT_NAME)
    except GateError as error:
        raise GateError(str(error).replace(f"{CONTRACT_NAME}:1: ", "")) from None
    return replace(contract, lines={})


def _select_columns(contract: Contract, frame: Frame) -> list[str]:
    """Return the columns that the audit reads, so that no others are copied."""
    present = {"id", *map(normalize_column_name, frame.columns)}
    for name in sorted(list_declared_names(contract)):
        if present.isdisjoint(map(normalize_column_name, (name, *list_root_names(name)))):
            available = join_words(list(frame.columns)[:12]) or "none"
            raise GateError(f'there is no column "{name}"{suggest_name(name, frame.columns)} (there are {available})')
    required = set(map(normalize_column_name, list_column_names(contract)))
    if _needs_all_columns(contract):
        return list(frame.columns)
    return [name for name in frame.columns if normalize_column_name(name) in required]


def _needs_all_columns(contract: Contract) -> bool:
    duplicates = contract.duplicates
    if duplicates is None:
        return not contract.rows.id
    return duplicates is not False and not (duplicates.columns or duplicates.files)
