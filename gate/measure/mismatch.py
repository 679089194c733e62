"""Find why entries do not match the source. Each candidate cause is tested on the data before it is reported."""

import json
from dataclasses import replace

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.fields.references import get_id_column, get_id_field, get_listed_level
from gate.measure.rows import get_absent_masks
from gate.membership.ledger import Ledger
from gate.model.measurements import Mismatch
from gate.text.phrases import format_count

SAMPLE_SIZE = 2000  # of the unknown entries; the sample decides a hint, never a verdict
EXTENSION_PATTERN = r"(?:\.[A-Za-z][A-Za-z0-9]{0,4}){0,2}"
DIRECTORY_PATTERN = r"(?:.*[/\\])?"
PATTERNS = {
    "One side has a file extension that the other lacks or spells differently.": f"^(.+?){EXTENSION_PATTERN}$",
    "One side has a directory that the other lacks or spells differently.": f"^{DIRECTORY_PATTERN}(.+)$",
    "The two sides differ by a directory and a file extension.": f"^{DIRECTORY_PATTERN}(.+?){EXTENSION_PATTERN}$",
    "Leading zeros were lost on one side, as happens when ids are read as numbers.": "^0*(.+)$",
    "One side was saved as decimal numbers (7.0 for 7), which also loses leading zeros.": r"^0*(.+?)(?:\.0+)?$",
    "The entries are in quotation marks.": r"^[\x22\x27]?(.+?)[\x22\x27]?,?$",
}


def find_mismatch(ledger: Ledger, has_unknown: bool, has_missing: bool) -> Mismatch | None:
    contract = ledger.contract
    if ledger.by_position and (misalignment := _find_misalignment(ledger, has_unknown, has_missing)):
        # A waiver of the unknown entries or missing rows asserts that the other positions are right.
        rule = "unknown-rows" if has_unknown else "missing-rows"
        return replace(misalignment, misaligned=all(waiver.rule != rule for waiver in contract.waivers))
    may_have_heading = has_unknown or ledger.by_position or not contract.source
    if may_have_heading and (heading := _find_heading_entry(ledger)):
        return heading
    if not has_unknown or ledger.entry_key is None:
        return None
    unmatched_count = ledger.db.fetch_scalar(t"""
        create table unmatched_entries as select distinct key from entries
        anti join (select {ledger.entry_key} as row_key from rows) on key = row_key
        where key is not null order by key limit {SAMPLE_SIZE}""")
    if filtered_count := ledger.source.filtered_count:
        return Mismatch(f"`where` omits {format_count(filtered_count, 'source row')}, which no entry may name.")
    if not unmatched_count:
        return Mismatch("They are listed under rows.exclude as well.") if contract.rows.exclude else None
    if spelling := _find_spelling_difference(ledger, ledger.entry_key):
        return spelling
    if unmatched_count > 1:
        return _find_wrong_entry_type(ledger)
    return None if has_missing else Mismatch("If that is a heading, give it the id column's name or remove it.")


def _matches_most_entries(ledger: Ledger, entry_value: Fragment, row_value: Fragment, rows: Fragment) -> bool:
    query = t"""select 2 * count(*) filter ({entry_value} in (select {row_value} from {rows})) > count(*)
                from unmatched_entries"""
    return bool(ledger.db.fetch_scalar(query))


def _find_spelling_difference(ledger: Ledger, row_key: Fragment) -> Mismatch | None:
    """A spelling explains an entry only if it leads to a row that has no entry yet."""
    contract = ledger.contract
    unassigned_rows = t"""ledger where mask = {ledger.layout.build_mask_sql()}
                          or mask in (select mask from {get_absent_masks(ledger)})"""
    if not ledger.by_position:
        if _matches_most_entries(ledger, t"lower(key)", t"lower({row_key})", unassigned_rows):
            return Mismatch("The two sides differ in letter case.", _format_field_line(contract, "ignore_case: true"))
        for cause, pattern in PATTERNS.items():
            entry_value = t"regexp_extract(key, {pattern}, 1)"
            if _matches_most_entries(ledger, entry_value, t"regexp_extract({row_key}, {pattern}, 1)", unassigned_rows):
                return Mismatch(cause, _format_field_line(contract, f"pattern: '{pattern}'"))
    if _matches_most_entries(ledger, rt"regexp_extract(key, '^[^\s,;|]+')", row_key, unassigned_rows):
        contract_line = f"membership: {{columns: [{get_id_column(contract)}, other], files: ...}}"
        return Mismatch("Each line has more fields after its id.", contract_line)
    integer = t"if(contains(key, 'e+'), cast(try_cast(try_cast(key as double) as bigint) as varchar), null)"
    if _matches_most_entries(ledger, integer, row_key, unassigned_rows):
        return Mismatch("The entries were saved as floats; give `numpy.savetxt` the option `fmt='%d'`.")
    return None


def _find_wrong_entry_type(ledger: Ledger) -> Mismatch | None:
    """Where no entry matches, the entries may be something other than what `membership.holds` says."""
    contract = ledger.contract
    if ledger.db.fetch_scalar(t"select count(*) from mask_sizes where bit_count(mask) > 0"):
        return None
    candidates = [("ids", "ids", t"id")]
    for index, level in enumerate(contract.levels):
        candidates.append((level.name, f"{level.name} values", t"{f'group_{index}':identifier}"))
    candidates.append(("positions", "positions", t"cast(position as varchar)"))
    for entry_type, description, row_value in candidates:
        if _matches_most_entries(ledger, t"key", row_value, t"ledger"):
            return Mismatch(f"The entries look like {description}.", f"holds: {entry_type}")
    if not ledger.source.has_id:
        return Mismatch("Without rows.id, a source row's id is its position.", "rows: {id: COLUMN}")
    if len(get_id_field(contract)) > 1:
        return Mismatch("A list spells a composite id with | between its parts; a table has a column for each.")
    return None


def _find_heading_entry(ledger: Ledger) -> Mismatch | None:
    """A heading that is not the id column's name is read as an entry, which is then the first of every list."""
    contract = ledger.contract
    if not contract.membership.has_partition_files or not (contract.source or ledger.source.has_id):
        return None
    first_entries = ledger.db.fetch_all(t"select arg_min(key, entry) from entries group by mask")
    if len(first_entries) < 2 or len(set(first_entries)) > 1 or first_entries[0][0] is None:
        return None
    heading = first_entries[0][0][:60]
    cause = f'Every list starts with "{heading}"; if that is a heading, it was read as an entry.'
    quoted_heading = json.dumps(heading, ensure_ascii=False)
    if contract.source:
        return Mismatch(cause, f"membership: {{columns: [{quoted_heading}], files: ...}}")
    return Mismatch(cause, None if contract.rows.id else f"rows: {{id: {quoted_heading}}}")


def _find_misalignment(ledger: Ledger, has_unknown: bool, has_missing: bool) -> Mismatch | None:
    """Positions in another version of the table point at the wrong rows, and would give false leaks."""
    if not has_unknown and (not has_missing or ledger.contract.membership.unused_allowed):
        return None
    row_count = sum(ledger.source.counts)
    low, high, distinct_count = ledger.db.fetch_one(t"""
        select min(number), max(number), count(distinct number)
        from (select try_cast(key as bigint) as number from entries)""")
    if not distinct_count or high - low + 1 > 2 * distinct_count:
        return None
    if (low, high) == (1, row_count):
        return Mismatch("The positions count from 1; they must count from 0.", misaligned=True)
    fits_shorter_table = low == 0 and distinct_count == high + 1 < row_count and not has_unknown
    if high >= row_count or fits_shorter_table:
        lengths = f"{format_count(high + 1, 'row')}, where the source has {row_count:,}"
        cause = f"The positions fit a table of another length: {lengths}."
        return Mismatch(cause, "source: THE TABLE THAT THE POSITIONS WERE DRAWN FROM", misaligned=True)
    return None


def _format_field_line(contract: Contract, option: str) -> str | None:
    """Return the contract's line for the matched field with `option` added, or None if that field is not plain."""
    level = get_listed_level(contract)
    field = level.field if level else get_id_field(contract)
    if len(field) > 1 or field[0].pattern or field[0].lookup or field[0].combination:
        return None
    column = field[0].column or get_id_column(contract)
    if not column.isidentifier():
        column = "'" + column.replace("'", "''") + "'"
    return f"{level.name if level else 'id'}: {{column: {column}, {option}}}"
