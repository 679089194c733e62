"""The action's input `stores`, and the second audit that follows the approval to read from them."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from gate.model.result import Result
from gate.render.escape import escape_terminal
from gate.storage.stores.session import get_session, use_stores
lazy from gate.storage.stores.aliases import Store, parse_stores
lazy from gate.storage.stores.errors import StoreError


@contextmanager
def use_action_stores(stores_input: str) -> Iterator[None]:
    """Open the session of one event. The input, if it is set, replaces the file of SPLIT_GATE_STORES."""
    log = sys.stdout  # an audit captures the standard streams, and progress must appear at once

    def report_progress(message: str) -> None:
        print(escape_terminal(message), file=log, flush=True)

    def load_stores() -> Mapping[str, Store]:
        return parse_stores(stores_input, "the input stores")

    with use_stores(load_stores if stores_input.strip() else None, report_progress):
        yield


def audit_with_approvals(audit: Callable[[], Result], apply_approvals: Callable[[Result], Result]) -> Result:
    """Apply the approvals to the result of `audit`, and repeat both if one of them allows stored tables to be read."""
    result = apply_approvals(audit())
    approved_digests = {
        each.approval.digest
        for each in result.audits
        if each.approval and each.approval.approved_by and each.contract and not each.measurements
    }
    if not approved_digests:
        return result
    session = get_session()
    session.approved_reads = approved_digests
    try:
        return apply_approvals(audit())
    finally:
        session.approved_reads = ()


@contextmanager
def restrict_stores(event_name: str, base_branch: str, default_branch: str) -> Iterator[None]:
    """Deny the stores to a pull request whose base nobody reviewed, if the job has the default branch's credentials."""

    def deny_stores() -> Mapping[str, Store]:
        raise StoreError("stores", f"on {event_name}, only a pull request into {default_branch} can read them")

    is_trusted = base_branch == default_branch or event_name in ("pull_request", "pull_request_review")
    with use_stores(None if is_trusted else deny_stores):
        yield
