"""One contract's audit, with its ledger still open for whatever else needs the rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from gate.contract.artifact import Artifact
from gate.contract.model import Contract
from gate.contract.read import raise_validation_errors
from gate.engine.database import Engine
from gate.errors import as_gate_error
from gate.measure.evaluation import add_evaluation
from gate.measure.group_members import has_list_groups
from gate.measure.split import measure_ledger
from gate.measure.violations import ViolationTable
from gate.membership.ledger import Ledger, open_ledger
from gate.membership.planned import find_existing_membership
from gate.model.result import Audit
from gate.pipeline.evaluation import evaluate_rules, find_ineffective_waivers
from gate.pipeline.redaction import redact_audit, remove_observed_values
from gate.pipeline.solver import assess_feasibility, assess_replay
from gate.rules.artifact_stale import list_changed_figures
from gate.rules.requirements import list_requirements
from gate.rules.rule import RuleContext

type ProgressCallback = Callable[[str], None]


@dataclass(frozen=True)
class OpenAudit:
    audit: Audit
    ledger: Ledger | None = None  # None where the audit failed
    violations: Mapping[str, ViolationTable] = field(default_factory=dict)  # by rule


@contextmanager
def open_audit(
    contract: Contract, artifact: Artifact | None, engine: Engine, progress: ProgressCallback | None = None
) -> Iterator[OpenAudit]:
    """Evaluate every rule except those on reports and history. A failure becomes the audit's `failure`."""

    def report_step(step: str) -> None:
        if progress:
            progress(f"{contract.path}: {step}")

    with ExitStack() as stack:
        try:
            validate_contract(contract, artifact, engine)
            ledger = stack.enter_context(open_ledger(contract, artifact, engine, progress=report_step))
            report_step("measuring")
            opened = audit_ledger(ledger, artifact)
        except Exception as error:
            opened = OpenAudit(Audit(contract.path, as_gate_error(error, contract.path), contract, artifact))
        yield opened


def audit_ledger(ledger: Ledger, artifact: Artifact | None) -> OpenAudit:
    """Measure a ledger that is already open, and evaluate the rules. A failure is raised."""
    artifact = artifact and remove_observed_values(ledger.contract, artifact)
    audit, violations = evaluate_rules(_create_context(ledger, artifact), ledger)
    return OpenAudit(audit, ledger, violations)


def audit_contract(
    contract: Contract, artifact: Artifact | None, engine: Engine, progress: ProgressCallback | None = None
) -> Audit:
    """Like `open_audit`, for a caller that needs no rows."""
    with open_audit(contract, artifact, engine, progress) as opened:
        return redact_audit(opened.audit)


def validate_contract(contract: Contract, artifact: Artifact | None, engine: Engine) -> None:
    issues = list(find_ineffective_waivers(contract))
    if contract.stage == "planned" and (evidence := find_existing_membership(contract, artifact, engine)):
        issues.append((("stage",), f"the split is planned, but {evidence}; set `stage: active` to audit it"))
    raise_validation_errors(contract, issues)


def _create_context(ledger: Ledger, artifact: Artifact | None) -> RuleContext:
    contract = ledger.contract
    measurements = add_evaluation(measure_ledger(ledger), ledger, artifact)
    requirements = tuple(list_requirements(contract, measurements))
    feasibility = assess_feasibility(contract, ledger, measurements, requirements)
    replay = assess_replay(contract, artifact, ledger, measurements)
    context = RuleContext(contract, artifact, measurements, requirements, feasibility, replay)
    has_lists = any(has_list_groups(ledger, index) for index in range(len(contract.levels)))
    if artifact and (ledger.is_respelled or has_lists):
        return _add_measurements_as_written(context, artifact, ledger.engine)
    return context


def _add_measurements_as_written(context: RuleContext, artifact: Artifact, engine: Engine) -> RuleContext:
    """The first artifacts were recorded with `102.0` and `102` as two groups, and with a list as one."""
    contract, replay = context.contract, context.replay
    has_replay_failed = replay is not None and bool(replay.mismatched_positions or replay.error)
    if not has_replay_failed and not list_changed_figures(artifact, context.measurements):
        return context
    with open_ledger(contract, artifact, engine, as_written=True) as ledger:
        measurements = measure_ledger(ledger)
        retried = assess_replay(contract, artifact, ledger, measurements) if has_replay_failed else None
    if retried and not (retried.mismatched_positions or retried.error or retried.skip_reason):
        replay = retried
    return replace(context, replay=replay, measurements_as_written=measurements)
