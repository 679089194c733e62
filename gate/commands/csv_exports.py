"""`check --ledger` and `check --violations`: CSV files to which each audited contract adds its rows."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from gate.commands.files import write_output
from gate.engine.database import Database, Engine
from gate.engine.templates import Fragment, build_values_sql, join_sql
from gate.measure.group_members import build_group_sql
from gate.measure.violations import build_violating_rows_sql
from gate.membership.ledger import Ledger
from gate.model.result import Result
from gate.pipeline.session import OpenAudit

LEDGER_HEADINGS = ("contract", "id", "split", "partition")
FORMULA_PREFIXES = ("=", "+", "-", "@")
VIOLATION_HEADINGS = (
    *("rule", "contract", "split", "partition", "id", "group", "file", "row"),
    *("matched_partition", "matched_id"),
)


class _CsvParts:
    """The rows are kept as Parquet files, because each contract's ledger closes before the next one opens."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="split-gate-")
        self.paths: list[Path] = []

    def add(self, db: Database, columns: Mapping[str, Fragment], source: Fragment) -> None:
        """`columns` has the SQL for each heading, and `source` is the rest of the query, from its `from` on."""
        cells = [
            t"{_build_cell_sql(value)} as {_escape_heading(heading):identifier}" for heading, value in columns.items()
        ]
        path = Path(self._directory.name, f"{len(self.paths)}.parquet")
        db.execute(t"copy (select {cells} {source}) to {str(path)}")
        self.paths.append(path)

    def write(self, path: Path, columns: Fragment) -> None:
        merged = Path(self._directory.name, "merged.csv")
        parts = join_sql((t"select * from {part}" for part in self.paths), t" union all by name ")
        with Engine() as engine:
            Database(engine).execute(t"copy (select {columns} from ({parts})) to {str(merged)}")
        write_output(path, merged)


class LedgerExport:
    """A line for each row and partition. The column `contract` is there only for several contracts."""

    def __init__(self) -> None:
        self._parts = _CsvParts()

    def add(self, opened: OpenAudit) -> None:
        if (ledger := opened.ledger) is None:
            return
        columns: dict[str, Fragment] = {"contract": t"{opened.audit.path}", "id": t"id"}
        for index, level in enumerate(ledger.contract.levels):
            heading = f"{level.name}_group" if level.name.casefold() in LEDGER_HEADINGS else level.name
            columns[heading] = build_group_sql(index)
        if len(ledger.layout.split_names) > 1:
            columns["split"] = _build_split_name_sql(ledger)
        columns["partition"] = t"partition"
        self._parts.add(ledger.db, columns, t"from ledger left join masks using (mask) order by position, slot")

    def write(self, path: Path) -> None:
        """Write nothing if no contract could be loaded."""
        if self._parts.paths:
            self._parts.write(path, t"*" if len(self._parts.paths) > 1 else t"* exclude (contract)")


class ViolationExport:
    """A line for each violating row of each rule, and one for each blocking finding that is about no row."""

    def __init__(self) -> None:
        self._parts = _CsvParts()
        self._exported_rules: set[tuple[str, str]] = set()  # (contract, rule)

    def add(self, opened: OpenAudit) -> None:
        if (ledger := opened.ledger) is None:
            return
        first_group = build_group_sql(0) if ledger.contract.levels else t"null"
        for rule, table in opened.violations.items():
            self._exported_rules.add((opened.audit.path, rule))
            values = (
                t"{rule}",
                t"{opened.audit.path}",
                _build_split_name_sql(ledger),
                t"partition",
                t"coalesce(violation.id, member.id)",
                t"""coalesce("group", first_group)""",
                t"file",
                t"position - first_position + 1",
                t"matched_partition",
                t"matched_id",
            )
            source = t"""
                from (select distinct * exclude (cause, detail, score)
                      from ({build_violating_rows_sql(ledger, table.name)})) as violation
                left join (select position, id, {first_group} as first_group from ledger) as member using (position)
                left join {_build_files_sql(ledger)} on position between first_position and last_position
                where is_violation is not false order by split, position, name, partition, matched_id"""
            self._parts.add(ledger.db, dict(zip(VIOLATION_HEADINGS, values, strict=True)), source)

    def write(self, path: Path, result: Result) -> None:
        """`result` supplies the findings without rows. A file with only the header is written if there are none."""
        findings = [
            (finding.rule, audit.path, finding.split, None, None, None, finding.path, finding.line, None, None)
            for audit in result.audits
            for finding in audit.findings
            if finding.severity == "error" and (audit.path, finding.rule) not in self._exported_rules
        ]
        columns = {heading: t"{heading:identifier}" for heading in VIOLATION_HEADINGS}
        rows = build_values_sql(findings or [(None,) * len(columns)])
        source = t"from {rows} as findings ({list(columns.values())}) limit {len(findings)}"
        with Engine() as engine:
            self._parts.add(Database(engine), columns, source)
        self._parts.write(path, t"*")


def _build_split_name_sql(ledger: Ledger) -> Fragment:
    return t"list_extract([{ledger.layout.split_names}]::varchar[], split + 1)"


def _build_files_sql(ledger: Ledger) -> Fragment:
    """Return a relation (file, first_position, last_position)."""
    files = []
    first_position = 0
    for name, row_count in zip(ledger.source.file_names, ledger.source.counts, strict=True):
        files.append((name, first_position, first_position + row_count - 1))
        first_position += row_count
    return t"{build_values_sql(files)} as files (file, first_position, last_position)"


def _build_cell_sql(value: Fragment) -> Fragment:
    """A spreadsheet would run a cell that starts like a formula. A negative number is only a number."""
    text = t"cast({value} as varchar)"
    is_formula = t"regexp_matches({text}, '^[=+@-]') and not regexp_full_match({text}, '-[0-9.]+')"
    return t"case when {is_formula} then '''' || {text} else {text} end"


def _escape_heading(name: str) -> str:
    return "'" + name if name.startswith(FORMULA_PREFIXES) or not name else name
