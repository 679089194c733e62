"""Run each rule's query on the shards that have all rows that one of its violations depends on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from gate.cluster.labels import get_level_channel, open_level_ledger
from gate.cluster.ledgers import LedgerFactory, open_shard_ledger
from gate.cluster.measuring import Decisions, MeasuredSplit
from gate.cluster.reading import BY_ID
from gate.cluster.times import BY_TIME, UNASSIGNED, get_gap_channel, has_time_rules, open_time_ledger
from gate.cluster.worker import Shard
from gate.contract.model import Contract
from gate.engine.shared_tables import preset_value
from gate.measure.violations import create_violation_table, find_violations
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations, Violations
from gate.rules.group_identity import get_extreme_name_lengths
from gate.rules.registry import SPLIT_RULES
from gate.rules.rule import Rule, RuleContext, Skip

ID_RULES = ("row-identity", "unknown-rows", "missing-rows", "repeated-rows", "fold-coverage")
LEVEL_RULES = ("group-identity", "group-overlap", "undecided-overlap", "unseen-groups", "group-concentration")
TIME_RULES = ("time-order", "label-maturity", "feature-availability")
BY_NAME, BY_ROW = "violation name", "violating row"  # the channels


def find_rule_violations(
    split: MeasuredSplit, context: RuleContext, rules: Sequence[Rule[RuleContext]]
) -> dict[str, RuleViolations | Skip]:
    """Return the outcome of each rule's query, by the rule's name."""
    outcomes: dict[str, RuleViolations | Skip] = {}
    names_by_channel: dict[str, list[str]] = {}
    for rule in rules:
        assert rule.build_query
        outcomes[rule.name] = RuleViolations()
        if rule.name not in TIME_RULES:  # the others tell from the measurements whether they have a query
            query = rule.build_query(context, split.ledger)
            if isinstance(query, Skip):
                outcomes[rule.name] = query
            if query is None or isinstance(query, Skip):
                continue
        for channel in _list_channels(context.contract, rule.name):
            names_by_channel.setdefault(channel, []).append(rule.name)

    task = partial(_send_violations, split.decisions, replace(context, artifact=None), names_by_channel)
    other_channels = [channel for channel in names_by_channel if channel != BY_ID]
    for parent, channels in ((split.by_id, names_by_channel.keys() & {BY_ID}), (split.matched, other_channels)):
        if not channels:
            continue
        stage = split.cluster.map_shards(parent, channels, task)
        if names := sorted({name for result in stage.results for name in result}):
            summarize = partial(_summarize_violations, split.decisions.factory, names)
            summaries = split.cluster.map_shards(stage, [BY_NAME, BY_ROW], summarize).results
            outcomes |= {name: reduce(RuleViolations.merge, (each[name] for each in summaries)) for name in names}
    return outcomes


def _list_channels(contract: Contract, rule_name: str) -> list[str]:
    if rule_name == "missing-rows" and contract.time.gap:
        return [get_gap_channel(contract)]
    if rule_name == "group-concentration":
        return [get_level_channel(0)]
    if rule_name in LEVEL_RULES:
        return list(map(get_level_channel, range(len(contract.levels))))
    if rule_name in TIME_RULES:
        return [BY_TIME] if has_time_rules(contract) else []
    assert rule_name in ID_RULES
    return [BY_ID]


def _open_ledger(decisions: Decisions, shard: Shard) -> Ledger:
    if shard.channel == BY_ID:
        return open_shard_ledger(decisions.tables, shard)
    if shard.channel in (BY_TIME, UNASSIGNED):
        return open_time_ledger(decisions.factory, decisions.timeline, shard)
    ledger = open_level_ledger(decisions.factory, decisions.labels, shard)
    preset_value(ledger, get_extreme_name_lengths, 0, value=decisions.name_lengths[shard.channel])
    return ledger


def _send_violations(
    decisions: Decisions, context: RuleContext, names_by_channel: Mapping[str, Sequence[str]], shard: Shard
) -> list[str]:
    """Return the rules that have violations. Those are counted by name and by row, either of which shards can share."""
    violated_names = []
    with _open_ledger(decisions, shard) as ledger:
        for rule in SPLIT_RULES:
            if rule.name not in names_by_channel[shard.channel] or rule.build_query is None:
                continue
            query = rule.build_query(replace(context, contract=ledger.contract), ledger)
            assert not isinstance(query, Skip)
            if query and shard.channel == BY_TIME:
                query = t"from ({query}) semi join own_rows using (position)"
            if table := query and create_violation_table(ledger, query):
                violated_names.append(rule.name)
                shard.send_table(ledger.db, BY_NAME, rule.name, t"from {table}", t"name")
                rows = t"from {table} where partition is not null"
                shard.send_table(ledger.db, BY_ROW, rule.name, rows, t"coalesce(id, name)")
    return violated_names


def _summarize_violations(factory: LedgerFactory, names: Sequence[str], shard: Shard) -> dict[str, RuleViolations]:
    summaries = {}
    with factory.open_empty_ledger(shard.db.engine) as ledger:
        for name in names:
            table = find_violations(ledger, t"from {shard.read_table(name)}")
            by_key = {}
            for key, violations in table.summary.by_key.items() if table else ():
                if shard.channel == BY_ROW:
                    by_key[key] = Violations(row_counts=violations.row_counts)
                else:
                    by_key[key] = replace(violations, row_counts={})
            summaries[name] = RuleViolations(by_key)
    return summaries
