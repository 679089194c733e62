"""What can be said of a contract before any split is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gate.contract.model import Contract
from gate.contract.read import read_artifact
from gate.contract.splitter import parse_required_stages
from gate.engine.database import Engine
from gate.measure.group_members import has_list_groups
from gate.measure.split import measure_ledger
from gate.membership.ledger import Ledger, open_ledger
from gate.model.measurements import Measurements
from gate.model.result import Audit
from gate.pipeline.evaluation import evaluate_rules
from gate.pipeline.redaction import redact_audit
from gate.pipeline.session import ProgressCallback
from gate.pipeline.solver import build_problem, solve_feasibility
from gate.rules.classes import describe_infeasible_classes
from gate.rules.requirements import list_requirements
from gate.rules.rule import RuleContext
from gate.solve.distribution import RowCountDistribution, compute_row_count_distribution
from gate.solve.problem import Problem


@dataclass(frozen=True)
class SourceAnalysis:
    """The eligible rows and the contract's terms, without regard to any split that exists."""

    ledger: Ledger
    measurements: Measurements
    problem: Problem
    audit: Audit  # of the contract as if it were planned


@contextmanager
def analyze_source(contract: Contract, progress: ProgressCallback) -> Iterator[SourceAnalysis]:
    """Without a source, the rows are those of the membership."""
    planned = replace(contract, stage="planned")
    artifact = None if contract.source else read_artifact(contract)
    with (
        Engine() as engine,
        open_ledger(planned if contract.source else contract, artifact, engine, progress=progress) as ledger,
    ):
        progress("measuring")
        measurements = replace(measure_ledger(ledger), splits=())
        requirements = tuple(list_requirements(planned, measurements))
        progress("deciding feasibility")
        problem = build_problem(planned, ledger, requirements)
        context = RuleContext(planned, None, measurements, requirements, solve_feasibility(planned, ledger, problem))
        audit, _ = evaluate_rules(context, ledger)
        yield SourceAnalysis(ledger, measurements, problem, redact_audit(audit))


def plan_split(
    contract: Contract, progress: ProgressCallback
) -> tuple[Audit, list[RowCountDistribution], tuple[str, ...]]:
    """Return the audit as if planned, the row counts that group counts can give, and the infeasible classes."""
    with analyze_source(contract, progress) as analysis:
        problem = analysis.problem
        distributions = []
        if contract.levels and not has_list_groups(analysis.ledger, 0):
            distributions = [compute_row_count_distribution(problem, partition) for partition in problem.constraints]
        names = [partition.name for partition in problem.constraints]
        measurements = analysis.audit.measurements or analysis.measurements  # redacted, if the source is stored
        classes = describe_infeasible_classes(contract, measurements, names, _count_folds(contract))
        return analysis.audit, list(filter(None, distributions)), classes


def _count_folds(contract: Contract) -> int:
    """Return how many folds the contract's splitter gives, or 0."""
    if contract.splitter is None:
        return 0
    stage = parse_required_stages(contract.splitter)[-1]
    return int(stage.get("n_splits")) if stage.name.endswith("KFold") and stage.get("split") is None else 0
