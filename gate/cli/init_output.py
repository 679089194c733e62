"""What `split-gate init` prints: what it found, the verdict, the evidence, the decision and the next command."""

from collections.abc import Iterator, Sequence

from gate.commands.init.content import describe_field
from gate.commands.init.draft import Draft, list_comparisons
from gate.commands.init.install import InitResult
from gate.contract.model import GroupLevel
from gate.contract.tables import Tables
from gate.github.workflows import get_action_reference
from gate.model.result import Audit, Finding
from gate.render.findings import format_message
from gate.render.summary import summarize_audit
from gate.render.table import describe_omitted, truncate
from gate.render.terminal_formatter import TerminalFormatter
from gate.render.text import join_blocks
from gate.text.phrases import format_count, join_first_words, join_words, pluralize

MAX_FINDINGS = 3
MAX_EXAMPLES = 3
MAX_DETAILS = 2
MAX_EXAMPLE_LENGTH = 150
QUESTION_RULE = "undecided-overlap"


def format_summary(draft: Draft, outcome: InitResult, formatter: TerminalFormatter) -> str:
    (audit,) = outcome.result.audits
    blocks = []
    if not outcome.written_paths:
        blocks.append([formatter.apply_style(line, "dim") for line in draft.text.splitlines()[1:]])
    blocks.append(_format_fields(list(_iter_found_fields(draft, audit)), formatter))
    blocks.append(_format_verdict(draft, audit, formatter))
    findings = _list_first_findings(audit)
    blocks += [_format_finding(finding, formatter) for finding in findings[:MAX_FINDINGS]]
    blocks.append(describe_omitted(len(findings), MAX_FINDINGS, "finding"))
    blocks.append(_format_fields(list(_iter_next_fields(draft, outcome)), formatter))
    return join_blocks(blocks)


def format_question(draft: Draft, level: GroupLevel, formatter: TerminalFormatter) -> str | None:
    """Return the evidence and the question for a level whose overlap is undecided."""
    audit = draft.opened.audit
    line = draft.contract.get_line("groups", level.name)
    finding = next((each for each in audit.errors if each.rule == QUESTION_RULE and each.line == line), None)
    if finding is None:
        return None
    question = formatter.apply_style(f"{_describe_decision(level)} (yes/no/later)", "bold")
    return "\n".join([*_format_finding(finding, formatter), "", question])


def _describe_decision(level: GroupLevel) -> str:
    if level.name in ("stem", "directory", "original", "pair"):
        return f"Must rows with the same {level.name} stay in one partition?"
    return f"Must the model work on {pluralize(level.nouns[0])} that it was not trained on?"


def _format_fields(fields: Sequence[tuple[str, str]], formatter: TerminalFormatter) -> list[str]:
    width = max(len(label) for label, _ in fields) + 2
    lines = []
    for label, text in fields:
        first_line, *other_lines = formatter.wrap(text, " " * width)
        lines += [formatter.apply_style(label.ljust(width), "bold") + first_line[width:], *other_lines]
    return lines


def _format_tables(tables: Tables) -> str:
    return join_first_words([table.path for table in tables], 2)


def _iter_found_fields(draft: Draft, audit: Audit) -> Iterator[tuple[str, str]]:
    contract, membership, document = draft.contract, draft.contract.membership, draft.proposal.document
    splits = audit.measurements.splits if audit.measurements else ()
    if contract.source:
        yield "source", _format_tables(contract.source)
    locations = [f"the column {membership.column}"] if membership.column else []
    locations += [_format_tables(membership.table)] if membership.table else []
    if len(splits) > 1 or locations:
        description = " of ".join(locations) or "the files below"
        yield "split", description + (f"; {len(splits)} splits, of which the first has" if len(splits) > 1 else "")
    for partition in splits[0].partitions if splits else ():
        size = format_count(partition.rows, contract.row_noun)
        tables = membership.files.get(partition.name)
        yield truncate(partition.name), f"{size} in {_format_tables(tables)}" if tables else size
    fields = [f"{name}: {describe_field(field)}" for name, field in document["rows"].items() if name != "noun"]
    fields += [f"{noun}: {describe_field(field)}" for noun, field in document["groups"].items()]
    if fields:
        yield "fields", "; ".join(fields)
    for index, line in enumerate(draft.unused_files):
        yield "" if index else "left out", line


def _format_verdict(draft: Draft, audit: Audit, formatter: TerminalFormatter) -> list[str]:
    if draft.contract.stage == "planned":
        return [formatter.apply_style("There is no split yet, so the contract is planned.", "bold")]
    verdict = formatter.apply_style(f"{audit.verdict}.", audit.verdict)
    summary = summarize_audit(audit)
    if audit.errors and all(finding.rule == QUESTION_RULE for finding in audit.errors):
        summary = "The partitions overlap, and only you can say whether that is a leak"
    lines = [f"{verdict} {formatter.apply_style(summary, 'bold')}"]
    if comparisons := list_comparisons(draft.proposal, audit):
        lines += formatter.wrap(f"Compared between partitions: {join_words(comparisons)}.")
    if allowed := [
        pluralize(level.name) for level in draft.contract.levels if level.isolate == () and not level.is_undecided
    ]:
        lines += formatter.wrap(f"Allowed to overlap: {join_words(allowed)}.")
    return lines


def _list_first_findings(audit: Audit) -> list[Finding]:
    """Return one error for each rule and contract line, since the folds of a split repeat them."""
    findings: dict[tuple[str, int | None], Finding] = {}
    for finding in audit.errors:
        findings.setdefault((finding.rule, finding.line), finding)
    return list(findings.values())


def _format_finding(finding: Finding, formatter: TerminalFormatter) -> list[str]:
    lines = formatter.wrap(f"{finding.rule}: {format_message(finding)}", subsequent_indent="  ", style="fail")
    examples = [truncate(detail, MAX_EXAMPLE_LENGTH) for detail in finding.details[:MAX_DETAILS]]
    if finding.examples and not any(finding.examples[0].partition(" = ")[0] in detail for detail in finding.details):
        examples.append(truncate("such as " + ", ".join(finding.examples[:MAX_EXAMPLES]), MAX_EXAMPLE_LENGTH))
    for example in examples:
        lines += formatter.wrap(example, "  - ", subsequent_indent="    ")
    if finding.rule != QUESTION_RULE:
        lines += formatter.wrap(finding.remedy, "  ")
    return lines


def _iter_next_fields(draft: Draft, outcome: InitResult) -> Iterator[tuple[str, str]]:
    contract = draft.contract
    (audit,) = outcome.result.audits
    for note in draft.proposal.notes:
        yield "Note", note
    open_lines = {finding.line for finding in audit.errors if finding.rule == QUESTION_RULE}
    for level in contract.levels:
        if (line := contract.get_line("groups", level.name)) in open_lines:
            location = f" at {contract.path}:{line}" if outcome.written_paths else ""
            answers = f"If so, set `isolate: all`{location} and split again; if not, `isolate: []`."
            yield "Decide", f"{_describe_decision(level)} {answers}"
    if not outcome.written_paths:
        yield "Next", "Nothing was written. Run the command without --dry-run to write the contract and the workflow."
        return
    yield "Wrote", join_words(outcome.written_paths)
    if outcome.kept_paths:
        yield "Kept", join_words(outcome.kept_paths)
    if contract.stage == "planned":
        yield (
            "Next",
            f"Set the sizes and the splitter in {contract.path}, then run `split-gate plan` and `split-gate make`.",
        )
    elif audit.errors:
        yield "Next", "`split-gate check` shows every finding. After a change, run `split-gate record`."
    else:
        yield "Next", "Commit these files, and make the status required with `split-gate protect`."
    if get_action_reference() is None and any(path.endswith(".yml") for path in outcome.written_paths):
        yield "", "Put the action's repository and commit in the workflow's `uses:` line."
