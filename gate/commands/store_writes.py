"""Stores, and Delta and Iceberg tables, are only read."""

from gate.contract.model import Contract
from gate.contract.tables import Table
from gate.contract.traversal import iter_instances
from gate.errors import InputError
from gate.storage.stores.session import is_stored


def reject_stored_membership(contract: Contract) -> None:
    tables = list(iter_instances(contract.membership, Table))
    if contract.membership.column and not tables:
        tables = list(contract.source)
    if any(map(is_stored, tables)):
        cause = "`make` cannot write to a store or to a Delta or Iceberg table; name a file in the repository"
        raise InputError(contract.path, f"membership: {cause}", contract.get_line("membership"))
