"""The outcome of checking one figure or statement."""

from dataclasses import dataclass
from typing import Literal

from gate.wording.subject import Fact

type Status = Literal["verified", "imprecise", "ignored", "ambiguous", "false"]

CUE_REASONS = {
    "condition": "it is conditional, or a question",
    "advice": "it is advice, an option or an example",
    "plan": "it is a plan",
    "third_party": "it is about other work or other data",
    "context": "the text before it is about other data, an earlier version or a condition",
    "denial": "it is reported or denied, not asserted",
    "negation": "it is reported or denied, not asserted",
    "quotation": "it is a quotation",
    "history": "it is about an earlier version",
    "other_data": "it is about other work or other data",
    "other_sense": "its words have another sense here",
    "resampled": "it is about resampled data or a subset",
    "filtered": "it is about data before or after filtering",
}
WEAK_CUES = frozenset(("advice", "plan", "other_sense", "context"))  # an anchor outweighs these


@dataclass(slots=True)
class ClaimResult:
    status: Status
    note: str  # the fact, or why the claim was ignored
    is_blocking: bool = False
    suggestion: str | None = None
    fact: Fact | None = None  # what the number equals, or should equal
    missing_unit: str | None = None  # the noun that would make an ambiguous share true
    is_certain: bool = False  # a binding or a sibling shows that it is about this split
    is_foreign: bool = False  # its noun, partition or data set is not this contract's

    def downgrade(self, explanation: str | None = None) -> ClaimResult:
        """Turn an error into a warning."""
        self.status, self.is_blocking = "imprecise", False
        if explanation:
            self.note = f"{self.note}. {explanation}"
        return self
