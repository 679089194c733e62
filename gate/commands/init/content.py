"""Propose the content rules: which columns are the model's input, and how to compare them."""

import re
from collections.abc import Sequence
from typing import Any

from gate.commands.init.statistics import Profiler
from gate.contract.paths import PathResolver
from gate.errors import InputError
from gate.membership.detection.column_names import LABEL, PARTITION, ROW_ID, find_entity_noun, has_id_suffix, match_name
from gate.membership.detection.samples import ColumnSample, TableSample

PROMPT = re.compile(r"(\w+_)?(prompt|question|instruction|query|problem)(_(text|\d))?")
INPUT = re.compile(
    r"(\w+_)?(text|sentence|tokens|words|smiles|sequence|seq|peptide|premise|hypothesis|tweet|input|code|choices|options)(_?\d|_[ab])?"
)
OUTPUT = re.compile(
    r"(\w+_)?(answers?|output|response|completion|solution|summary|tgt|tags|chosen|rejected|explanation|rationale|system"
    r"|template|license|url)(_\w+)?"
)
MIN_SEQUENCE_LENGTH = 30
MIN_FEATURE_COUNT = 4
WIDE_FEATURE_COUNT = 20
MAX_PATH_SEGMENTS = 3


def select_inputs(sample: TableSample, columns: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Return the texts, sequences and embedded files among `columns`. Answers and labels are not inputs."""
    if sample.scan.content_columns:
        return [column for column in columns if column.name in sample.scan.content_columns]
    if structured := [column for column in columns if column.kind in ("chat", "binary")]:
        return structured[:1]
    columns = [each for each in columns if not match_name(OUTPUT, each.name) and not match_name(LABEL, each.name)]
    named = [
        column
        for column in columns
        if match_name(PROMPT, column.name) or match_name(INPUT, column.name)
        if column.kind in ("text", "list") or (column.kind in ("token", "path") and column.is_mostly_distinct)
        if column.kind != "path" or all(" " in value for value in column.values)
    ]
    unnamed = [
        column
        for column in columns
        if column.is_mostly_distinct and not has_id_suffix(column.name)
        if column.kind == "text" or (column.kind == "token" and min(map(len, column.values)) >= MIN_SEQUENCE_LENGTH)
    ]
    if not named and len(columns) - len(unnamed) > MIN_FEATURE_COUNT + 1:
        return []  # a name or remark in a table of features
    return [column for column in columns if column in named or column in unnamed]


def build_input_fields(inputs: Sequence[ColumnSample]) -> list[str]:
    return [column.name + column.user_turns_path for column in inputs]


def list_prompt_fields(inputs: Sequence[ColumnSample]) -> list[str]:
    """Of a pair of questions, or of an instruction with its input, one part may well recur."""
    prompts = [
        column
        for column in inputs
        if column.kind == "chat" or (column.kind == "text" and match_name(PROMPT, column.name))
        if len(inputs) == 1 or (50 * column.distinct_count >= 49 * len(column.values) and not column.name[-1].isdigit())
    ]
    return build_input_fields(prompts)


def list_features(columns: Sequence[ColumnSample]) -> list[ColumnSample]:
    patterns = (LABEL, PARTITION, ROW_ID)
    return [
        column
        for column in columns
        if not any(match_name(pattern, column.name) for pattern in patterns) and column.kind != "empty"
        if not has_id_suffix(column.name) and not find_entity_noun(column.name)
    ]


def are_features_distinctive(profiler: Profiler, features: Sequence[ColumnSample]) -> bool:
    """Whether equal feature rows are too rare inside a partition for chance to explain them between two."""
    if len(features) >= WIDE_FEATURE_COUNT:
        return True
    if len(features) < MIN_FEATURE_COUNT and sum(column.kind == "number" for column in features) < 2:
        return False
    statistics = profiler.measure([column.name for column in features])
    return statistics.repeat_count == 0 or statistics.crossing_count > 5 * statistics.repeat_count


def select_file_name_field(profiler: Profiler, column: ColumnSample) -> dict[str, str] | None:
    """Return the shortest end of the path that identifies a file within a partition, unless it is a mere counter."""
    for segment_count in range(1, MAX_PATH_SEGMENTS + 1):
        if not all(len(re.findall(r"[/\\]", value)) >= segment_count for value in column.values):
            break
        field = {"column": column.name, "pattern": "(" + r"[^/\\]+[/\\]" * (segment_count - 1) + r"[^/\\]+)$"}
        statistics = profiler.measure(field)
        if statistics.repeat_count <= profiler.measure(column.name).repeat_count + statistics.row_count // 50:
            return None if statistics.crossing_count and profiler.is_partition_counter(field) else field
    return None


def are_files_present(paths: PathResolver, column: ColumnSample) -> bool:
    try:
        return all(paths.locate(value).is_file() for value in column.values[:20])
    except InputError, OSError:
        return False


def find_renames(samples: Sequence[TableSample]) -> list[dict[str, str]]:
    """Where the partitions share no input column and each has one of its own, rename it to that of the last."""
    inputs = [select_inputs(sample, sample.columns) for sample in samples]
    has_shared_input = any(all(sample.find_column(column.name) for sample in samples) for column in inputs[0])
    if has_shared_input or not all(inputs):
        return [{} for _ in samples]
    names = [next((each for each in own if match_name(PROMPT, each.name)), own[0]).name for own in inputs]
    if any(
        "." in name or (name != names[-1] and each.find_column(names[-1]))
        for name, each in zip(names, samples, strict=True)
    ):
        return [{} for _ in samples]
    return [{name: names[-1]} if name != names[-1] else {} for name in names]


def describe_field(field: Any) -> str:
    """Return a FIELD in words."""
    if isinstance(field, list):
        return " + ".join(map(describe_field, field))
    if not isinstance(field, dict):
        return str(field)
    if "lookup" in field:
        table = field["lookup"]["table"]
        return f"{field['lookup']['value']} in {table['path'] if isinstance(table, dict) else table}"
    if members := field.get("unordered") or field.get("any"):
        return " and ".join(members) + (", in either order" if "unordered" in field else "")
    return f"part of {field['column']}" if "pattern" in field else describe_field(field["column"])
