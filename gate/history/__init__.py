"""Audit a change by the terms of its base."""

from gate.history.approval import approve
from gate.history.entry_points import audit_change, audit_commit, check_against

__all__ = ["approve", "audit_change", "audit_commit", "check_against"]
