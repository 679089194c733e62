"""The differences between two contracts, and which of them need no approval.

A difference needs approval unless it is listed here, so a new setting is safe by default.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields

from gate.contract.model import Contract
from gate.contract.paths import is_glob
from gate.contract.rule_settings import RuleSettings
from gate.rules.terms import Term, TermValue, list_partition_names, list_terms
from gate.text.phrases import join_words

RULE_KEYS = frozenset(setting.name for setting in fields(RuleSettings))
# Setting one of these, where it was not set, requires more of the split and never less. "*" is any one key.
TIGHTENING_TERMS: tuple[Term, ...] = (
    *(("rows", key) for key in ("label", "time", "parent")),
    ("sampling unit",),
    ("groups", "*", "known"),
    ("partition names",),
    *(("partitions", "*", key) for key in ("max_group_share", "max_uses")),
    *(("classes", key) for key in ("min_rows", "min_groups", "max_shift")),
    *(("time", key) for key in ("ordered", "gap", "cutoff", "format", "features_known")),
    *(("time", key) for key in ("label_delay", "label_delay.column")),
    *(("duplicates", key) for key in ("columns", "files", "normalize", "similarity")),
)
# A longer list requires more.
GROWING_TERMS: tuple[Term, ...] = (("features",), ("contamination", "columns"))
# The tables of rows and membership. If a change to these gives other rows, `split-replaced` reports that.
DATA_TERMS: tuple[Term, ...] = (("source",), ("membership", "table"), ("membership", "files"), ("rows", "exclude"))
DETECTED_OPTIONS = ("format", "delimiter", "encoding")


@dataclass(frozen=True)
class Amendment:
    term: Term
    before: TermValue | None
    after: TermValue | None
    is_exempt: bool = False  # it needs no approval

    @property
    def is_renamed_data(self) -> bool:
        return self.term[-1] == "path" and _is_under(self.term, DATA_TERMS) and bool(self.before and self.after)

    def __str__(self) -> str:
        name = ".".join(self.term)
        if self.after is None:
            return f"{name}: removed (was {_format_value(self.before)})"
        if self.before is None:
            return f"{name}: set to {_format_value(self.after)}"
        return f"{name}: was {_format_value(self.before)}, now {_format_value(self.after)}"


def find_amendments(
    before: Contract, after: Contract, *, has_identity: bool = True, leaves_files_unread: bool = False
) -> list[Amendment]:
    """With `leaves_files_unread`, a data file of `before` still exists and is no longer read, so it was not renamed."""
    partition_names = list_partition_names(after)
    old_terms = list_terms(before, partition_names, has_identity=has_identity)
    new_terms = list_terms(after, partition_names, has_identity=has_identity)
    amendments = []
    for term in old_terms | new_terms:
        amendment = Amendment(term, old_terms.get(term), new_terms.get(term))
        if amendment.before != amendment.after:
            is_exempt = not leaves_files_unread if amendment.is_renamed_data else _is_tightening(amendment, old_terms)
            amendments.append(Amendment(term, amendment.before, amendment.after, is_exempt))
    return amendments


def _is_tightening(amendment: Amendment, old_terms: Collection[Term]) -> bool:
    term, old_items, new_items = amendment.term, _get_items(amendment.before), _get_items(amendment.after)
    if term == ("reports",):
        # A report that is named and no longer read is found among the files. A glob also covers future ones.
        return not any(map(is_glob, old_items - new_items))
    if _is_under(term, GROWING_TERMS) and old_items < new_items:
        return True
    if amendment.before is not None:
        return False
    # A rule or a level that the base lacks can only add findings, whatever its settings.
    section = term[:2] if term[0] == "groups" else term[:1]
    if term[0] in (*RULE_KEYS, "groups") and not any(_is_under(old_term, [section]) for old_term in old_terms):
        return True
    if term[-1] in DETECTED_OPTIONS and _is_under(term, DATA_TERMS):
        return True
    return _is_under(term, TIGHTENING_TERMS)


def _is_under(term: Term, prefixes: Iterable[Term]) -> bool:
    return any(
        len(term) >= len(prefix) and all(key in ("*", own_key) for key, own_key in zip(prefix, term, strict=False))
        for prefix in prefixes
    )


def _get_items(value: TermValue | None) -> frozenset[str]:
    return value if isinstance(value, frozenset) else frozenset()


def _format_value(value: TermValue | None) -> str:
    return value if isinstance(value, str) else join_words(sorted(_get_items(value)))
