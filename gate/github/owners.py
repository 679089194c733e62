"""Resolution of a contract's owners, each a login or ORG/TEAM, to people."""

from gate.github.api import ApiError
from gate.github.client import RepositoryClient
from gate.github.model import Permission, is_same_login

TEAM_TOKEN_HINT = (
    "The job's own token cannot read teams. Set the action's input `token` to an app's or a fine-grained token "
    "with the organization permission Members: read, or to a classic token with the scope `read:org`."
)


class OwnerResolver:
    def __init__(self, client: RepositoryClient) -> None:
        self.unreadable_teams: list[str] = []
        self._client = client
        self._logins_by_team: dict[str, list[str] | None] = {}

    def includes(self, owner: str, login: str) -> bool:
        """Return whether `login` is `owner`, or is known to be a member of the team `owner`."""
        return any(is_same_login(login, member) for member in self._list_logins(owner) or ())

    def has_writer(self, owner: str, excluded_login: str = "") -> bool:
        """Return whether `owner` includes someone with write access, other than `excluded_login`.

        The result is True if that is unknown, because a failed request must not transfer the owner's authority.
        """
        try:
            logins = self._list_logins(owner)
            if logins is None:
                return True
            candidates = (login for login in logins if not is_same_login(login, excluded_login))
            return any(self._client.get_permission(login) >= Permission.WRITE for login in candidates)
        except ApiError:
            return True

    def _list_logins(self, owner: str) -> list[str] | None:
        """Return None for a team that the token cannot read."""
        organization, is_team, slug = owner.partition("/")
        if not is_team:
            return [owner]
        if owner not in self._logins_by_team:
            try:
                self._logins_by_team[owner] = self._client.list_team_members(organization, slug)
            except ApiError as error:
                if not error.is_access_denied:
                    raise
                self._logins_by_team[owner] = None
                self.unreadable_teams.append(owner)
        return self._logins_by_team[owner]
