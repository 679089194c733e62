"""The result of running a split's splitter again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# The entry of the artifact's `environment` that marks folds which only an older release's GroupKFold gives.
LEGACY_FOLDS_KEY = "GroupKFold"
LEGACY_FOLDS_VALUE = "scikit-learn<1.9"


@dataclass(frozen=True)
class ReplayResult:
    splitter: str  # formatted as a call: "KFold(n_splits=5)"
    mismatched_positions: Sequence[int] = ()  # of the rows that the splitter assigns to another partition
    differs_only_in_tie_order: bool = False  # another order of equal-sized groups in GroupKFold gives no mismatch
    matches_unstable_sort: bool = False  # the membership matches GroupKFold of scikit-learn before 1.9 only
    error: str | None = None  # why the splitter cannot have produced this membership
    contract_mismatch: str | None = None  # how the artifact's splitter differs from the contract's
    skip_reason: str | None = None
    lacks_evidence: bool = False  # skipped although the splitter is fully specified
    versions: Mapping[str, str] = field(default_factory=dict)  # of the installed libraries that the splitter uses
