"""A row's content, as `duplicates` compares it."""

from collections.abc import Sequence

import duckdb

from gate.contract.fields import Field, FieldPart
from gate.contract.model import Contract
from gate.contract.rule_settings import DuplicateSettings
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.fields.canonical import NumberMode, build_cell_sql, build_is_keyword_sql, build_may_differ_sql
from gate.fields.columns import Columns, get_whole_column
from gate.fields.expressions import FieldCompiler
from gate.fields.references import get_id_column, get_id_field
from gate.formats.scan import Scan, normalize_column_name
from gate.formats.values import SPACES, build_clean_text_sql, build_is_clean_sql, build_text_sql, is_nested_type

MIN_SAMPLED_FILE_BYTES = 16 << 20
SAMPLE_ROWS = 2048
MAX_SAMPLED_COLUMNS = 32
MAX_SEPARATE_HASHES = 4  # more cells are hashed as a list, which is quicker to plan and slower to run
IRREGULAR_SPACE = f"[{SPACES}]{{2,}}|[{SPACES.strip(' ')}]"


def has_directory_file_contents(contract: Contract) -> bool:
    """Whether the bytes of the files under `membership.folders` are compared."""
    is_default = contract.duplicates is None or (contract.duplicates == DuplicateSettings() and not contract.source)
    return contract.membership.form == "folders" and is_default


def get_content_fields(contract: Contract, columns: Columns) -> tuple[Field, ...]:
    """Return the fields that may be content. "All columns" omits the id and the membership's column."""
    settings = contract.duplicates
    has_ids = contract.rows.id or all(scan.is_list for scan in columns.scans)
    compares_only_files = has_directory_file_contents(contract) and not contract.source
    if settings is False or (settings is None and has_ids) or compares_only_files:
        return ()
    if settings and (settings.columns or settings.files):
        return settings.columns
    if format_fields := _get_format_content_fields(columns):
        return format_fields
    id_names = [part.column or get_id_column(contract) for part in contract.rows.id or ()]
    ignored = {normalize_column_name(name) for name in (*id_names, contract.membership.column) if name}
    fields = tuple((FieldPart(name),) for name in columns.names if normalize_column_name(name) not in ignored)
    if not fields and has_ids:
        return (get_id_field(contract),)
    return fields


def _get_format_content_fields(columns: Columns) -> tuple[Field, ...]:
    """Return the content that the files' format defines, such as FASTA's `sequence`, if every file has it."""
    definitions = {scan.content_columns for scan in columns.scans if scan.content_columns}
    if len(definitions) != 1:
        return ()
    (names,) = definitions
    if not all(scan.find_column(name) for scan in columns.scans for name in names):
        return ()
    return tuple((FieldPart(name),) for name in names)


def drop_group_fields(contract: Contract, fields: Sequence[Field]) -> tuple[Field, ...]:
    """Return `fields` without the columns of isolated levels, in which a copy in another partition must differ."""
    parts = [part for level in contract.levels if level.isolate != () for part in level.field]
    names = {normalize_column_name(part.column) for part in parts if part.column and not (part.pattern or part.lookup)}
    return tuple(field for field in fields if normalize_column_name(get_whole_column(field) or "") not in names)


def list_hashed_fields(contract: Contract, columns: Columns) -> tuple[Field, ...]:
    """Return the fields of the ledger's `content_hash`: those that `duplicates` most probably compares."""
    fields = get_content_fields(contract, columns)
    if contract.duplicates and contract.duplicates.columns:
        return fields
    return drop_group_fields(contract, fields) or fields


def build_content_text_sql(contract: Contract, columns: Columns) -> Fragment:
    """Build the texts of the content's fields, joined by spaces."""
    fields = get_content_fields(contract, columns)
    arguments = columns.build_arguments_sql(fields, lambda text: _build_normalized_sql(contract, text), t"' '")
    return t"concat_ws(' ', {arguments})"


def build_cells_sql(
    contract: Contract, columns: Columns, fields: Sequence[Field], number_mode: NumberMode = "padded"
) -> Fragment:
    """Build the list of the canonical values of `fields`."""
    return _build_canonical_list_sql(
        contract, _build_text_list_sql(contract, columns, fields, number_mode), number_mode
    )


def build_content_key_sql(
    contract: Contract, columns: Columns, fields: Sequence[Field], number_mode: NumberMode = "padded"
) -> Fragment:
    """Build text that is equal exactly where the contents are, and null where every field is empty."""
    blank = f"[{','.join(['null'] * len(fields))}]"
    cells = columns.add_derived_column(build_cells_sql(contract, columns, fields, number_mode))
    return t"nullif(cast(to_json({cells}) as varchar), {blank})"


def build_content_hash_sql(contract: Contract, columns: Columns, fields: Sequence[Field], db: Database) -> Fragment:
    """Build a hash that is equal for equal contents. It only finds candidates, and is never stored.

    If all `fields` are paths or computed, the hash is null where none has a value.
    """
    if not any(map(columns.is_plain_column, fields)):
        cells = [_build_computed_cell_sql(contract, columns, field, "padded") for field in fields]
        cells = list(map(columns.add_derived_column, cells))
        return t"case when coalesce({cells}) is not null then hash({cells}) end"
    values, text_fields = [], []
    for field in _select_distinctive_fields(db, columns.scans, fields) or fields:
        column = columns.get_stored_column(field)
        if column is None:
            values.append(_build_computed_cell_sql(contract, columns, field, "padded"))
        elif column.type == "VARCHAR" or is_nested_type(column.type) or column.type.endswith(")"):
            text_fields.append(field)
        elif column.type in ("FLOAT", "DOUBLE"):
            values.append(t"if(isnan({column.sql}), null, {column.sql})")
        else:
            values.append(t"{column.sql}")
    if len(text_fields) <= MAX_SEPARATE_HASHES:
        for column in filter(None, map(columns.get_stored_column, text_fields)):
            values.append(_build_cell_hash_sql(contract, build_text_sql(column.sql, column.type)))
    else:
        texts = _build_text_list_sql(contract, columns, text_fields, "padded")
        values.append(t"list_transform({texts}, lambda stored: {_build_cell_hash_sql(contract, t'stored')})")
    return t"hash({values})"


def _build_cell_hash_sql(contract: Contract, text: Fragment) -> Fragment:
    """Build a number for a cell. Most cells are numbers or plain text, which need no canonical value."""
    cells = _build_canonical_list_sql(contract, t"[{text}]", "padded")
    canonical_hash = t"list_transform({cells}, lambda cell: coalesce({_build_number_sql(t'cell')}, hash(cell)))[1]"
    is_plain = t"{build_is_clean_sql(text)} and not {build_may_differ_sql(text)} and not {build_is_keyword_sql(text)}"
    plain_hash = t"hash({_build_normalized_sql(contract, text)})"
    return t"coalesce({_build_number_sql(text)}, if({is_plain}, {plain_hash}, {canonical_hash}))"


def _build_number_sql(text: Fragment) -> Fragment:
    """The range omits `NaN`, which is a missing value, and words, on which a cast is slow to fail."""
    return t"case when {text} >= '-' and {text} < ':' then try_cast({text} as double) end"


def _build_canonical_list_sql(contract: Contract, texts: Fragment, number_mode: NumberMode) -> Fragment:
    trimmed = t"list_transform({texts}, lambda cell: {build_clean_text_sql(t'cell')})"
    cell = _build_normalized_sql(contract, build_cell_sql(t"cell", number_mode))
    return t"list_transform({trimmed}, lambda cell: {cell})"


def _build_computed_cell_sql(contract: Contract, columns: Columns, field: Field, number_mode: NumberMode) -> Fragment:
    """Build the canonical value of a field from those of its parts and items."""

    def normalize_cell(text: Fragment) -> Fragment:
        return _build_normalized_sql(contract, build_cell_sql(text, number_mode))

    def may_change_cell(text: Fragment) -> Fragment:
        if contract.duplicates and contract.duplicates.normalize:
            return t"true"
        return t"({build_may_differ_sql(text)} or {build_is_keyword_sql(text)})"

    compiler = FieldCompiler(columns, normalize_cell=normalize_cell, may_change_cell=may_change_cell)
    return compiler.build_content_sql(compiler.compile_field(field))


def _build_text_list_sql(
    contract: Contract, columns: Columns, fields: Sequence[Field], number_mode: NumberMode
) -> Fragment:
    """Build the list of the fields' texts, untrimmed. Columns of one type share a lambda, which is planned once."""
    lists: list[Fragment] = []
    for sql_type, run in columns.group_by_type(fields):
        if sql_type is None:
            lists.append(t"[{[_build_computed_cell_sql(contract, columns, field, number_mode) for field in run]}]")
        elif sql_type == "VARCHAR":
            lists.append(columns.build_stored_list_sql(run))
        else:
            text = build_text_sql(t"cell", sql_type)
            lists.append(t"list_transform({columns.build_stored_list_sql(run)}, lambda cell: {text})")
    return lists[0] if len(lists) == 1 else t"flatten([{lists}])"


def _build_normalized_sql(contract: Contract, text: Fragment) -> Fragment:
    """Apply `duplicates.normalize`. Converting to upper case first also folds the Greek final sigma."""
    if not (contract.duplicates and contract.duplicates.normalize):
        return text
    return t"regexp_replace(replace(lower(upper({text})), 'ß', 'ss'), {IRREGULAR_SPACE}, ' ', 'g')"


def _select_distinctive_fields(db: Database, scans: Sequence[Scan], fields: Sequence[Field]) -> list[Field]:
    """Return two fields that distinguish the rows of a large text file about as well as all do, if it has them.

    The sample affects only speed: a poor choice gives more candidates to confirm.
    """
    first = scans[0]
    if len(fields) <= 2 or not first.stored_in or first.stored_in[0].stat().st_size < MIN_SAMPLED_FILE_BYTES:
        return []
    names = [name for name in map(get_whole_column, fields) if name and all(scan.find_column(name) for scan in scans)]
    if len(names) < len(fields):
        return []
    sampled_columns = filter(None, map(first.find_column, names[:MAX_SAMPLED_COLUMNS]))
    counts = [t"count(distinct {column.sql})" for column in sampled_columns]
    try:
        distinct_counts = db.fetch_one(t"select {counts} from (from {first.relation} limit {SAMPLE_ROWS})")
    except duckdb.Error:  # loading the file will use its fallback scan or report the error
        return []
    distinctive = [field for field, count in zip(fields, distinct_counts, strict=False) if count >= 0.99 * SAMPLE_ROWS]
    return [distinctive[0], distinctive[-1]] if len(distinctive) > 1 else []
