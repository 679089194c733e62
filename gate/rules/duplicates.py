"""duplicates: no content is in two partitions."""

from gate.engine.templates import Fragment, join_sql
from gate.fields.contents import get_content_fields, has_directory_file_contents
from gate.formats.scan import normalize_column_name
from gate.measure.duplicate_candidates import is_recurrence_expected, load_candidate_contents
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RowMatch, RuleViolations
from gate.rules.common import format_partition_shares
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_subject, join_words
lazy from gate.measure.content_columns import ContentColumns, select_content_columns
lazy from gate.measure.directory_digests import create_directory_digests
lazy from gate.measure.row_files import get_file_digests

SAME_BYTES = "the files have the same bytes"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | Skip | None:
    contract = context.contract
    settings = contract.duplicates or None
    loaded_fields = get_content_fields(contract, ledger.source.columns)
    is_default_for_columns = settings is None and not has_directory_file_contents(contract)
    if is_default_for_columns and not loaded_fields and ledger.source.has_id:
        return Skip("the contract has no `duplicates`")
    content = ContentColumns(loaded_fields)
    if loaded_fields and not (settings and settings.columns):
        content = select_content_columns(ledger, loaded_fields)
    if is_default_for_columns and not (loaded_fields and content.has_features):
        return _skip_default_check(ledger, "rows share no column beyond labels, groups and times")

    if loaded_fields and (partition := _find_partition_without_content(ledger)):
        return Skip(f"no row of {partition} has a value for duplicates.columns", is_required=True)
    if content.ungrouped_fields and not is_recurrence_expected(ledger, content.ungrouped_fields):
        content = ContentColumns(content.ungrouped_fields)

    queries = []
    if content.fields and (candidates := load_candidate_contents(ledger, content.fields)):
        queries.append(t"select position, 'columns' || content, preview from {candidates}")
    if settings and settings.files:
        queries.append(
            t"select position, 'file' || digest, {SAME_BYTES} from ledger join {get_file_digests(ledger)} using (file)"
        )
    if has_directory_file_contents(contract):
        queries.append(t"select position, 'file' || content, {SAME_BYTES} from {create_directory_digests(ledger)}")
    if not queries:
        return None
    copies = _create_copies(ledger, join_sql(queries, t" union all "))
    if settings is None:
        count = ledger.db.fetch_scalar(
            t"select max(n) from (select count(distinct name) as n from {copies} group by split)"
        )
        if count and content.is_explained_by_chance(count):
            return _skip_default_check(ledger, "the columns have so few distinct values that rows are equal by chance")
    return t"from {copies}"


def _find_partition_without_content(ledger: Ledger) -> str | None:
    """A path, pattern or lookup that gives nothing in one partition would make the comparison pass vacuously."""
    settings = ledger.contract.duplicates
    if not settings or not settings.columns or any(map(ledger.source.columns.is_plain_column, settings.columns)):
        return None
    partition: str | None = ledger.db.fetch_scalar(t"""
        with counts as (select mask, count(content_hash) as value_count from ledger group by mask)
        select min(partition) from (select partition from counts join masks using (mask)
                                    group by partition having sum(value_count) = 0)""")
    return partition


def _create_copies(ledger: Ledger, contents: Fragment) -> Fragment:
    """`contents` gives (position, content, preview). Each content is named by a copy and its original."""
    table = t"{ledger.engine.create_name('copies'):identifier}"
    # A row that is itself listed in two partitions is no copy: it takes two ids to make one.
    ledger.db.execute(t"""
        create table {table} as
        with candidates as materialized (
                 from ({contents}) as contents (position, content, preview)
                 join (select position, mask, {build_row_name_sql(ledger)} as id from ledger) using (position)
                 where content is not null),
             by_slot as (
                 select content, split, slot, partition, bit, separated_bits,
                        min(first_id) as first_id, max(last_id) as last_id,
                        arg_min(first_position, (first_id, first_position)) as first_position
                 from (select content, mask, min(id) as first_id, max(id) as last_id,
                              arg_min(position, (id, position)) as first_position from candidates group by all)
                 join masks using (mask) join (select slot, bit, separated_bits from slots) using (slot) group by all),
             separated as (
                 select content, split, own.slot, min(other.slot) < own.slot as is_violation,
                        arg_min(other.first_id, other.slot) as other_id,
                        arg_min(other.first_position, other.slot) as other_position,
                        arg_min(other.partition, other.slot) as other_partition
                 from by_slot as own join by_slot as other using (content, split)
                 where bit_count(own.separated_bits & other.bit) > 0 group by content, split, own.slot),
             shared as (
                 select content, split, arg_min(first_id, slot) as original_id, arg_max(last_id, slot) as copy_id
                 from by_slot join separated using (content, split, slot)
                 group by all having min(first_id) <> max(last_id))
        select copy_id || ' = ' || original_id as name, split, partition, position, id, preview as detail, is_violation,
               if(is_violation, other_id, null) as matched_id,
               if(is_violation, other_position, null) as matched_position,
               if(is_violation, other_partition, null) as matched_partition
        from candidates join shared using (content) join masks using (mask, split)
        join separated using (content, split, slot)""")
    return table


def _skip_default_check(ledger: Ledger, reason: str) -> Skip:
    """Where every file has a column that the others lack, the content is probably there under different names."""
    columns = ledger.source.columns
    shared_names = set(map(normalize_column_name, columns.names))
    examples = []
    for scan in columns.scans:
        own_names = [each.name for each in scan.named_columns if normalize_column_name(each.name) not in shared_names]
        if not own_names:
            return Skip(reason)
        examples.append(f'"{own_names[0]}" in {scan.display_path}')
    return Skip(f"{reason}; give {join_words(examples[:3])} one name, or set `duplicates: false`", is_required=True)


def evaluate_duplicates(context: RuleContext, violations: RuleViolations) -> RuleResults:
    contract = context.contract
    notes = []
    if not contract.duplicates:
        compared = "Rows have no ids, so all columns were compared"
        if has_directory_file_contents(contract):
            compared = "The bytes of the files were compared"
        notes.append(f"{compared}; `duplicates` chooses others or turns this off.")
    for index, split in context.iter_splits():
        if contents := violations.get(index):
            shares = format_partition_shares(context, split, contents.row_counts)
            subject = format_subject(contents.count, "distinct content", "is")
            yield context.create_finding(
                RULE.name,
                contents,
                message=f"{subject} in more than one partition: {shares}",
                remedy="Drop the copies, or keep all copies of a row in one partition.",
                split=index,
                key=("duplicates",) if contract.duplicates else ("membership",),
                details=[*map(_describe_copy, contents.matches), *notes],
            )


def _describe_copy(match: RowMatch) -> str:
    return f"{match.row} = {match.matched_row}: {match.detail}"


RULE = Rule(
    name="duplicates",
    title="No duplicates",
    description="No row has the same content as a row of another partition.",
    preconditions=(Precondition(lambda contract: contract.duplicates is not False, "it is turned off"),),
    build_query=build_query,
    evaluate=evaluate_duplicates,
)
