"""Audit one contract on a cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from gate.cluster.contamination import find_contamination
from gate.cluster.duplicates import find_duplicates
from gate.cluster.errors import create_unsupported_error
from gate.cluster.executor import Executor
from gate.cluster.inputs import Catalog
from gate.cluster.labels import count_memorised_level
from gate.cluster.ledgers import LedgerFactory
from gate.cluster.matching import CELLS, send_cells
from gate.cluster.measuring import MeasuredSplit, measure_split
from gate.cluster.queries import ID_RULES, LEVEL_RULES, TIME_RULES, find_rule_violations
from gate.cluster.reading import BY_ID
from gate.cluster.spark import connect_spark
from gate.cluster.stages import Cluster
from gate.cluster.worker import Shard
from gate.contract.artifact import Artifact
from gate.contract.fields import list_lookups
from gate.contract.model import FOLD_PLACEHOLDER, Contract
from gate.engine.database import Engine
from gate.engine.shared_tables import preset_value
from gate.errors import GateError, as_gate_error
from gate.fields.references import get_listed_level
from gate.measure.evaluation import add_evaluation
from gate.measure.memorisation import count_memorised_rows, list_shared_levels
from gate.model.measurements import Measurements
from gate.model.result import Audit, Feasibility
from gate.model.violations import RuleViolations
from gate.pipeline.contracts import ContractAuditor
from gate.pipeline.evaluation import assemble_audit, find_skip
from gate.pipeline.redaction import remove_observed_values
from gate.pipeline.session import ProgressCallback, validate_contract
from gate.pipeline.solver import assess_feasibility, list_unproven_splits
from gate.rules.artifact_stale import list_changed_figures
from gate.rules.registry import SPLIT_RULES
from gate.rules.requirements import list_requirements
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.storage.stores.session import get_session

SHARDS_VARIABLE = "SPLIT_GATE_SHARDS"
SUPPORTED_FORMS = ("column", "fold", "files")
# These run on shards of their own. `_validate_support` leaves replay and preprocessing-fit no rows to query.
SPECIAL_RULES: dict[str, Callable[[MeasuredSplit, RuleContext], RuleViolations | Skip]] = {
    "duplicates": find_duplicates,
    "contamination": find_contamination,
}
SUPPORTED_RULES = (*ID_RULES, *LEVEL_RULES, *TIME_RULES, *SPECIAL_RULES, "replay", "preprocessing-fit")


@contextmanager
def connect_cluster(url: str) -> Iterator[ContractAuditor]:
    """Raises GateError where the cluster cannot be reached."""
    shard_count = os.environ.get(SHARDS_VARIABLE) or "0"
    if not shard_count.isdecimal():
        raise GateError(f'{SHARDS_VARIABLE} must be a whole number, not "{shard_count}"')
    with connect_spark(url) as executor:
        yield partial(audit_on_cluster, executor, int(shard_count))


def audit_on_cluster(
    executor: Executor[Any],
    shard_count: int,
    contract: Contract,
    artifact: Artifact | None,
    progress: ProgressCallback | None = None,
) -> Audit:
    """A `shard_count` of 0 follows the size of the inputs. A failure becomes the audit's `failure`."""

    def report_step(step: str) -> None:
        if progress:
            progress(f"{contract.path}: {step}")

    try:
        with Engine() as engine:
            _validate_support(contract, artifact)
            validate_contract(contract, artifact, engine)
            cluster = Cluster(executor, contract.path, shard_count)
            return _run_audit(cluster, contract, artifact, engine, report_step)
    except Exception as error:
        return Audit(contract.path, as_gate_error(error, contract.path), contract, artifact)
    finally:
        executor.release_datasets()


def _validate_support(contract: Contract, artifact: Artifact | None) -> None:
    membership = contract.membership
    has_stored_folds = any(
        table.store and FOLD_PLACEHOLDER in table.path for tables in membership.files.values() for table in tables
    )
    for is_used, feature, *key in (
        (contract.stage == "planned", "`stage: planned`", "stage"),
        (membership.is_in_artifact, "a membership in the artifact", "membership"),
        (membership.form not in SUPPORTED_FORMS, f"`membership.{membership.form}`", "membership"),
        (get_listed_level(contract), "a membership that lists groups", "membership", "holds"),
        (has_stored_folds, f"{FOLD_PLACEHOLDER} in a store's path", "membership"),
        (list(list_lookups(contract)), "`lookup`"),
        (contract.duplicates and contract.duplicates.files, "`duplicates.files`", "duplicates", "files"),
        (contract.contamination and contract.contamination.files, "`contamination.files`", "contamination", "files"),
        (contract.predictions, "`predictions`", "predictions"),
        (contract.splitter or (artifact and artifact.splitter), "the rule replay", "splitter"),
        (artifact and artifact.preprocessing, "the rule preprocessing-fit"),
        (artifact and artifact.test_uses, "the rule test-reuse"),
    ):
        if is_used:
            raise create_unsupported_error(contract, feature, *key)
    for rule in SPLIT_RULES:
        is_required = all(precondition.is_met(contract) for precondition in rule.preconditions)
        if is_required and rule.build_query and rule.name not in SUPPORTED_RULES:
            raise create_unsupported_error(contract, f"the rule {rule.name}")


def _run_audit(
    cluster: Cluster, contract: Contract, artifact: Artifact | None, engine: Engine, report_step: ProgressCallback
) -> Audit:
    artifact = artifact and remove_observed_values(contract, artifact)
    uses_stores = any(table.store for table in contract.list_tables())
    catalog = Catalog(contract, dict(get_session().stores) if uses_stores else {})
    split = measure_split(cluster, catalog, engine, report_step)
    measurements = _add_memorisation(split)
    context = RuleContext(contract, artifact, measurements, tuple(list_requirements(contract, measurements)))
    context = replace(context, feasibility=_assess_feasibility(split, context))
    if artifact and split.is_respelled and list_changed_figures(artifact, measurements):
        as_written = measure_split(cluster, catalog, engine, report_step, as_written=True)
        context = replace(context, measurements_as_written=as_written.measurements)

    report_step("running the rules")
    rules = [rule for rule in SPLIT_RULES if rule.build_query and not find_skip(rule, context)]
    outcomes = find_rule_violations(split, context, [rule for rule in rules if rule.name not in SPECIAL_RULES])
    outcomes |= {rule.name: SPECIAL_RULES[rule.name](split, context) for rule in rules if rule.name in SPECIAL_RULES}

    def evaluate_rule(rule: Rule[RuleContext]) -> RuleResults:
        outcome = outcomes[rule.name] if rule.build_query else RuleViolations()
        return [outcome] if isinstance(outcome, Skip) else rule.evaluate(context, outcome)

    return assemble_audit(context, evaluate_rule)


def _add_memorisation(split: MeasuredSplit) -> Measurements:
    decisions = split.decisions
    for index in list_shared_levels(split.ledger, split.measurements) if split.measurements.classes else ():
        scores = count_memorised_level(split.cluster, split.matched, decisions.factory, decisions.labels, index)
        preset_value(split.ledger, count_memorised_rows, index, value=scores)
    return add_evaluation(split.measurements, split.ledger, None)


def _assess_feasibility(split: MeasuredSplit, context: RuleContext) -> Feasibility | None:
    """The solver's input grows with the groups, so it runs on an executor, and only if the split is no witness."""
    contract, measurements, requirements = context.contract, context.measurements, context.requirements
    if not requirements or not list_unproven_splits(contract, measurements, requirements):
        return assess_feasibility(contract, split.ledger, measurements, requirements)
    factory = split.decisions.factory
    task = partial(send_cells, split.decisions.tables, factory.has_unique_ids)
    cells = split.cluster.map_shards(split.by_id, [BY_ID], task)
    solve = partial(_solve_feasibility, factory, replace(context, artifact=None))
    return split.cluster.gather_shards(cells, CELLS, solve).results[0]


def _solve_feasibility(factory: LedgerFactory, context: RuleContext, shard: Shard) -> Feasibility | None:
    with factory.open_counted_ledger(shard.db.engine, shard.read_table(CELLS)) as ledger:
        return assess_feasibility(context.contract, ledger, context.measurements, context.requirements)
