"""Comments that are identified by a hidden marker and updated in place."""

import hashlib
from contextlib import suppress

from gate.github.api import ApiError
from gate.github.client import RepositoryClient
from gate.github.model import IssueOrComment

MAX_REPORT_BYTES = 60_000  # GitHub's limit is 65,536 characters, including the footer


def build_marker(kind: str, key: str) -> str:
    """Return the HTML comment that ends a body. With the status context as `key`, each action step has its own."""
    key_digest = hashlib.sha256(key.encode()).hexdigest()[:12]
    return f"<!-- split-gate {kind} {key_digest} -->"


def write_comment(
    client: RepositoryClient, number: int, comments: list[IssueOrComment], text: str, marker: str
) -> IssueOrComment:
    """Ensure that pull request `number`, whose comments are `comments`, has exactly one with `text` and `marker`."""
    body = f"{text.strip()}\n\n{marker}"
    own_comments = client.filter_own(comments, marker)
    if not own_comments:
        created = client.create_comment(number, body)
        # A concurrent run may have created one too. Both runs then keep the older comment.
        since = comments[-1].created_at if comments else None
        own_comments = client.filter_own(client.list_comments(number, since), marker) or [created]
    comment, *duplicates = own_comments
    if comment.body != body:
        try:
            client.edit_comment(number, comment.id, body)
        except ApiError as error:
            if not error.is_not_found:
                raise
            comment = client.create_comment(number, body)  # it was deleted after it was listed
    for duplicate in duplicates:
        with suppress(ApiError):  # a concurrent run has deleted it, or the next run will
            client.delete_comment(number, duplicate.id)
    return comment
