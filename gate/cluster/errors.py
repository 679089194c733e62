"""The error for what only the embedded engine can do."""

from gate.contract.model import Contract
from gate.errors import InputError


def create_unsupported_error(contract: Contract, feature: str, *key: str, remedy: str = "") -> InputError:
    """`key` locates `feature` in the contract."""
    remedy = f"{remedy}, or " if remedy else ""
    cause = f"{feature} cannot run on a cluster; {remedy}audit this contract without `--engine`"
    return InputError(contract.path, cause, contract.get_line(*key))
