"""Detection of whether a ruleset or classic branch protection requires the status."""

from enum import Enum, auto

from gate.github.api import ApiError, PlanLimitError
from gate.github.client import RepositoryClient


class Enforcement(Enum):
    REQUIRED = auto()
    OPTIONAL = auto()
    NOT_IN_PLAN = auto()  # the billing plan has neither kind of protection for this repository
    UNKNOWN = auto()  # a request failed, or the token cannot read the settings


def get_enforcement(client: RepositoryClient, branch: str, context: str) -> Enforcement:
    enforcement = Enforcement.UNKNOWN
    for fetch_contexts in (_fetch_ruleset_contexts, _fetch_classic_contexts):
        try:
            required_contexts = fetch_contexts(client, branch)
        except PlanLimitError:
            return Enforcement.NOT_IN_PLAN
        except ApiError as error:
            if error.is_not_found:  # the server does not implement this kind of protection
                continue
            return Enforcement.UNKNOWN
        except KeyError, TypeError:  # the response omits settings that the token cannot read
            return Enforcement.UNKNOWN
        if context.casefold() in map(str.casefold, required_contexts):
            return Enforcement.REQUIRED
        enforcement = Enforcement.OPTIONAL
    return enforcement


def _fetch_ruleset_contexts(client: RepositoryClient, branch: str) -> list[str]:
    contexts = []
    for rule in client.list_branch_rules(branch):
        if rule["type"] == "required_status_checks":
            contexts += [check["context"] for check in rule["parameters"]["required_status_checks"]]
    return contexts


def _fetch_classic_contexts(client: RepositoryClient, branch: str) -> list[str]:
    data = client.get_branch(branch)
    if not data["protected"]:
        return []
    return list(data["protection"]["required_status_checks"]["contexts"])
