"""Add to a proposal the row fields, levels and content rules that the measured rows call for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gate.commands.init import content, levels, row_fields
from gate.commands.init.levels import LevelProposal
from gate.commands.init.options import NONE, InitOptions, parse_field_option, split_assignment
from gate.commands.init.proposal import MAX_LEVELS, Proposal, list_lookup_fields
from gate.commands.init.statistics import Profiler
from gate.membership.detection.column_names import ENTITY_NOUNS, ROW_NOUNS, derive_noun, find_entity_noun
from gate.membership.detection.samples import ColumnSample

MAX_MEASURED_ENTITIES = 6


def add_rules(proposal: Proposal, profiler: Profiler, options: InitOptions) -> None:
    document = proposal.document
    inputs = content.select_inputs(proposal.samples[0], proposal.columns)
    attributes = [column for column in proposal.columns if column not in inputs]
    entities = sorted(filter(levels.may_be_entity, attributes), key=lambda column: not find_entity_noun(column.name))
    del entities[MAX_MEASURED_ENTITIES:]
    profiler.load_fields([each.name for each in (*row_fields.list_id_candidates(attributes), *entities)])
    path_column = next((column for column in attributes if column.kind == "path"), None)
    default_column = (path_column or proposal.columns[0]).name  # to which a pattern with no column applies
    id_column = _add_id(proposal, profiler, options, inputs, default_column)
    if id_column:
        default_column = id_column.name
    _add_label_and_time(proposal, profiler, options, path_column, default_column)

    interactions = []
    if options.groups:
        _add_requested_levels(proposal, options, default_column)
    elif not proposal.levels:
        has_header = proposal.samples[0].has_header
        interactions = levels.propose_interaction_levels(profiler, attributes, has_header=has_header)
        proposal.levels += interactions
    if not options.groups and not interactions:
        name_column = path_column or (id_column if id_column and id_column.kind == "token" else None)
        _add_entity_levels(proposal, profiler, [each for each in entities if each is not id_column], name_column)
    document["groups"] = _build_groups(proposal, options)

    features = [column for column in content.list_features(attributes) if column is not id_column]
    proposal.has_features = bool(features)
    if interactions:
        document["duplicates"] = {"columns": [each.name for each in proposal.columns if each is not id_column]}
    elif inputs and path_column and path_column is not id_column and profiler.measure(path_column.name).repeat_count:
        _compare_inputs(proposal, inputs, path_column)  # several questions about each image
    elif path_column:
        _compare_files(proposal, profiler, path_column)
    elif inputs:
        _compare_inputs(proposal, inputs, None)
    elif (id_column or document["source"]) and content.are_features_distinctive(profiler, features):
        document["duplicates"] = True


def _add_id(
    proposal: Proposal, profiler: Profiler, options: InitOptions, inputs: Sequence[ColumnSample], default_column: str
) -> ColumnSample | None:
    """Set `rows.id`, unless the source's key has set it, and return the id's column."""
    document, columns = proposal.document, proposal.columns
    attributes = [column for column in columns if column not in inputs]
    id_field = document["rows"].get("id")
    if options.id:
        id_field = parse_field_option("--id", options.id, [column.name for column in columns], default_column)
    elif len(columns) == 1 and attributes and proposal.samples[0].has_rows:
        id_field = id_field or columns[0].name
    elif not id_field and document["membership"].get("holds") != "positions":
        features = content.list_features(attributes)[: content.MIN_FEATURE_COUNT]
        column = row_fields.select_id(profiler, attributes, content.build_input_fields(inputs or features))
        if column and not (document["source"] and profiler.measure(column.name).repeat_count):
            id_field = column.name
    name = id_field.get("column") if isinstance(id_field, dict) else id_field
    id_column = next((column for column in columns if column.name == name), None)
    noun = derive_noun(id_column.name) if id_column else None
    document["rows"] = {"noun": noun if noun in ROW_NOUNS else None, "id": id_field}
    return id_column


def _add_label_and_time(
    proposal: Proposal, profiler: Profiler, options: InitOptions, path_column: ColumnSample | None, default_column: str
) -> None:
    rows, columns = proposal.document["rows"], proposal.columns
    if label := row_fields.select_label(columns):
        rows["label"] = label.name
    elif path_column:
        rows["label"] = levels.propose_class_directory(profiler, path_column)
    if options.time is None and (time := row_fields.select_time(columns)):
        rows["time"] = time[0].name
        proposal.document["time"] = {"format": time[1]} if time[1] else None
    for name, value in (("label", options.label), ("time", options.time)):
        if value:
            rows[name] = parse_field_option(f"--{name}", value, [column.name for column in columns], default_column)
    proposal.document["rows"] = {name: value for name, value in rows.items() if value}


def _add_requested_levels(proposal: Proposal, options: InitOptions, default_column: str) -> None:
    names = [column.name for column in proposal.columns]
    lookups = {column.name: lookup for column, lookup in list_lookup_fields(proposal)}
    for noun, value in map(split_assignment, options.groups):
        if value == NONE:
            continue
        level_field = parse_field_option("--group", value, [*names, *lookups], default_column)
        default_noun = "group"
        if isinstance(level_field, str):
            default_noun = derive_noun(level_field)
            level_field = lookups.get(level_field, level_field)
        if all(level.field != level_field for level in proposal.levels):
            proposal.levels.append(LevelProposal(noun or default_noun, level_field))


def _add_entity_levels(
    proposal: Proposal, profiler: Profiler, entities: Sequence[ColumnSample], name_column: ColumnSample | None
) -> None:
    fields = [*((column, column.name) for column in entities), *list_lookup_fields(proposal)]
    found = [level for column, each in fields if (level := levels.propose_column_level(profiler, column, each))]
    if name_column and not any(find_entity_noun(level.noun) in ENTITY_NOUNS for level in found):
        label = proposal.document["rows"].get("label")
        class_count = profiler.measure(label).distinct_count if label else 0
        if name_level := levels.propose_name_level(profiler, name_column, class_count):
            found.append(name_level)
    # Of several fields that give the same groups, the first is enough.
    statistics_seen = [profiler.measure(level.field) for level in proposal.levels]
    for level in sorted(found, key=lambda each: each.isolation != "undecided")[:MAX_LEVELS]:
        statistics = profiler.measure(level.field)
        if statistics not in statistics_seen:
            statistics_seen.append(statistics)
            is_unmeasured = not proposal.candidate.membership and proposal.document.get("stage") != "planned"
            proposal.levels.append(replace(level, isolation="undecided") if is_unmeasured else level)


def _build_groups(proposal: Proposal, options: InitOptions) -> dict[str, Any]:
    groups: dict[str, Any] = {}
    for level in proposal.levels:
        noun = level.noun if level.noun not in groups else f"{level.noun}_{len(groups) + 1}"
        isolation = level.isolation
        if noun in options.isolation_answers:
            isolation = "all" if options.isolation_answers[noun] else "none"
        settings: dict[str, Any] = {"optional": True} if level.is_optional else {}
        if isolation == "undecided":
            settings["isolate"] = "undecided"
            proposal.comments["groups", noun] = "decide: `all` keeps each in one partition; `[]` allows overlap"
        elif isolation == "none":
            settings["isolate"] = []
            proposal.comments["groups", noun] = "overlap is intended; to forbid it, remove `isolate`"
        if isinstance(level.field, dict):
            groups[noun] = {**level.field, **settings}
        else:
            groups[noun] = {"column": level.field, **settings} if settings else level.field
    return groups


def _compare_files(proposal: Proposal, profiler: Profiler, path_column: ColumnSample) -> None:
    """Compare the files' bytes where they are present, and their names where a directory could hide a copy."""
    duplicates: dict[str, Any] = {}
    is_directory_form = "folders" in proposal.document["membership"]
    name_field = content.select_file_name_field(profiler, path_column)
    # The default for `folders` compares bytes and skips blank files and masks, so it stays unless a name crosses.
    if is_directory_form and not (name_field and profiler.measure(name_field).crossing_count):
        return
    if name_field:
        duplicates["columns"] = [name_field]
        proposal.comments["duplicates", "columns"] = "the same file name under another directory"
    elif proposal.document["rows"].get("id") not in (None, path_column.name) and not proposal.document["source"]:
        statistics = profiler.measure(path_column.name)
        is_counter = statistics.crossing_count and profiler.is_partition_counter(path_column.name)
        if statistics.is_unique_in_partitions and not is_counter:
            duplicates["columns"] = [path_column.name]
    if content.are_files_present(profiler.ledger.contract.paths, path_column):
        duplicates["files"] = path_column.name
    proposal.document["duplicates"] = duplicates


def _compare_inputs(proposal: Proposal, inputs: Sequence[ColumnSample], path_column: ColumnSample | None) -> None:
    document = proposal.document
    kinds = {each.kind == "chat" for sample in proposal.samples if (each := sample.find_column(inputs[0].name))}
    if len(kinds) > 1:  # questions in one partition and chats in another
        document["contamination"] = {"columns": [inputs[0].name]}
        return
    fields = content.build_input_fields(inputs)
    document["duplicates"] = {"columns": [path_column.name, *fields] if path_column else fields}
    if not path_column and (prompts := content.list_prompt_fields(inputs)):
        document["contamination"] = {"columns": prompts}
