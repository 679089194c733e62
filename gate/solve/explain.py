"""Report feasibility in the contract's nouns, with the reason and the nearest feasible sizes, but no membership."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gate.contract.model import Contract
from gate.contract.sizes import Bounds, SizeUnit
from gate.model.result import Feasibility
from gate.solve.constraints import NON_EMPTY, UNBOUNDED, SizeConstraints, StepBudget, StepLimitError
from gate.solve.feasibility import is_feasible
from gate.solve.nearest import (
    NearestSizes,
    find_nearest_sizes,
    is_feasible_with_bounds,
    is_provably_feasible,
    replace_bounds,
)
from gate.solve.problem import Problem
from gate.text.phrases import format_count, format_share, join_words, pluralize

EXACTLY_ONE = Bounds(1, 1)


def evaluate_feasibility(contract: Contract, problem: Problem) -> Feasibility:
    """Decide feasibility and explain a negative result. Each of the two has its own step budget."""
    try:
        if is_feasible(problem, StepBudget()):
            return Feasibility("feasible")
    except StepLimitError:
        return Feasibility("unknown", "the search reached its step limit without a split or a proof that there is none")
    with suppress(StepLimitError):
        return _InfeasibilityExplainer(contract, problem, StepBudget()).explain()
    return Feasibility("infeasible", f"whole {pluralize(contract.group_noun)} cannot give every partition its sizes")


@dataclass(frozen=True)
class _InfeasibilityExplainer:
    contract: Contract
    problem: Problem
    budget: StepBudget

    def explain(self) -> Feasibility:
        if not is_feasible(self._build_subproblem([]), self.budget):
            return self._explain_too_few_units()
        conflict = self._find_conflict()
        *others, partition = conflict
        reason, suggestions = self._explain_partition(self._build_subproblem(conflict), partition)
        location = f"in {partition.name}"
        if others:
            location += f", beside the sizes of {join_words(other.name for other in others)}"
        return Feasibility("infeasible", f"{location}, {reason}", tuple(suggestions))

    def _find_conflict(self) -> list[SizeConstraints]:
        """Return the first partition that is infeasible alone, or the shortest infeasible prefix. Train is last."""
        constrained = [partition for partition in self.problem.constraints if not partition.is_free]
        constrained.sort(key=lambda partition: self.contract.get_partition(partition.name).role == "train")
        candidates = [[partition] for partition in constrained]
        candidates += [constrained[:length] for length in range(2, len(constrained) + 1)]
        return next(subset for subset in candidates if not is_feasible(self._build_subproblem(subset), self.budget))

    def _build_subproblem(self, constrained: Sequence[SizeConstraints]) -> Problem:
        """Return the problem with only the size constraints in `constrained`."""
        return self.problem.with_constraints(
            partition if partition in constrained else SizeConstraints(partition.name)
            for partition in self.problem.constraints
        )

    def _explain_too_few_units(self) -> Feasibility:
        problem = self._build_subproblem([])
        unit_count = problem.count_units(problem.get_unit_levels(), count_groups=False).total()
        nouns = _list_level_nouns(problem)
        suggestions = []
        if unit_count > 1:
            suggestions.append(f"at most {format_count(unit_count, 'partition')} could be filled")
        if len(nouns) > 1:
            row_noun = pluralize(self.contract.row_noun)
            reason = f"{join_words(map(pluralize, nouns))} link the {row_noun} into {format_count(unit_count, 'block')}"
            suggestions.append("fewer isolated levels, or `unused: allowed`, would break the links")
        elif nouns:
            reason = f"the data has {format_count(unit_count, nouns[0])}"
            suggestions.append(f"it would take more {pluralize(nouns[0])}, or `isolate: []`")
        else:
            reason = f"the data has {format_count(unit_count, self.contract.row_noun)}"
            suggestions.append(f"it would take more {pluralize(self.contract.row_noun)}")
        reason += f", too few for {format_count(len(problem.constraints), 'partition')}"
        return Feasibility("infeasible", reason, tuple(suggestions))

    def _explain_partition(self, problem: Problem, partition: SizeConstraints) -> tuple[str, list[str]]:
        """Return the reason and the suggestions for a row constraint, a group constraint, or their combination."""
        if partition.groups == UNBOUNDED:
            return self._explain_constraint(problem, partition, "rows")
        if not is_feasible_with_bounds(problem, partition.name, "rows", NON_EMPTY, self.budget):
            problem = replace_bounds(problem, partition.name, "rows", NON_EMPTY)
            return self._explain_constraint(problem, replace(partition, rows=NON_EMPTY), "groups")

        required_rows = self._format_size(partition.rows, "rows")
        required_groups = self._format_size(partition.groups, "groups")
        verb = "gives" if partition.groups == EXACTLY_ONE else "give"
        nearest_rows = find_nearest_sizes(problem, partition, "rows", self.budget)
        reason = f"{required_groups} {verb} {self._format_nearest(problem, partition, 'rows', nearest_rows)}"
        nearest_groups = find_nearest_sizes(problem, partition, "groups", self.budget)
        suggestions = []
        for alternative in self._format_alternatives(partition, "groups", nearest_groups):
            suggestions.append(f"{required_rows} would take {alternative}")
        for alternative in self._format_alternatives(partition, "rows", nearest_rows):
            suggestions.append(f"{required_groups} could give {alternative}")
        return reason, suggestions

    def _explain_constraint(
        self, problem: Problem, partition: SizeConstraints, unit: SizeUnit
    ) -> tuple[str, list[str]]:
        nearest = find_nearest_sizes(problem, partition, unit, self.budget)
        nouns = _list_level_nouns(problem)
        subject = "a split can have"
        if nouns and not problem.unused_allowed and (unit == "rows" or len(nouns) > 1):
            subject = f"whole {join_words(map(pluralize, nouns))} give"
        suggestions = [
            f"{partition.name} could have {alternative}"
            for alternative in self._format_alternatives(partition, unit, nearest)
        ]
        return f"{subject} {self._format_nearest(problem, partition, unit, nearest)}", suggestions

    def _format_nearest(
        self, problem: Problem, partition: SizeConstraints, unit: SizeUnit, nearest: NearestSizes
    ) -> str:
        """Return a phrase such as `1 or 16 rows, never 4`."""
        below, above = nearest
        bounds = partition.rows if unit == "rows" else partition.groups
        required = "the required size"
        if bounds.low <= bounds.high:
            required = self._format_bounds(bounds, unit)
        noun = self._get_noun(unit)
        if below is None:
            return f"at least {format_count(above or 0, noun)}, never {required}"
        if above is None:
            return f"at most {format_count(below, noun)}, never {required}"
        sizes = f"{below:,} or {format_count(above, noun)}"
        outer_bounds = (Bounds(1, below - 1), Bounds(above + 1, problem.row_count))
        if any(is_feasible_with_bounds(problem, partition.name, unit, outer, self.budget) for outer in outer_bounds):
            sizes += " at the nearest"
        return f"{sizes}, never {required}"

    def _format_alternatives(self, partition: SizeConstraints, unit: SizeUnit, nearest: NearestSizes) -> Iterator[str]:
        """Yield each size in `nearest` as a share, with a qualifier if other constraints must change too."""
        for count in nearest:
            if count is None:
                continue
            alternative = format_share(count, self._count_total(unit), self._get_noun(unit))
            changed_problem = replace_bounds(self.problem, partition.name, unit, Bounds(count, count))
            if not is_provably_feasible(changed_problem, self.budget):
                alternative += ", with other sizes changed to match"
            yield alternative

    def _format_size(self, bounds: Bounds, unit: SizeUnit) -> str:
        if bounds == EXACTLY_ONE:
            return f"one {self._get_noun(unit)}"
        return f"{self._format_bounds(bounds, unit)} {pluralize(self._get_noun(unit))}"

    def _format_bounds(self, bounds: Bounds, unit: SizeUnit) -> str:
        if bounds.low == bounds.high:
            return f"{bounds.low:,}"
        if bounds.high >= self._count_total(unit):
            return f"{bounds.low:,} or more"
        if bounds.low == 0:
            return f"up to {bounds.high:,}"
        return f"{bounds.low:,} to {bounds.high:,}"

    def _get_noun(self, unit: SizeUnit) -> str:
        return self.contract.row_noun if unit == "rows" else self.contract.group_noun

    def _count_total(self, unit: SizeUnit) -> int:
        if unit == "rows":
            return self.problem.row_count
        return len(self.problem.cells.compute_group_sizes())


def _list_level_nouns(problem: Problem) -> list[str]:
    return [problem.levels[level].nouns[0] for level in sorted(problem.get_unit_levels())]
