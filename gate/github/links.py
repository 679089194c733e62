"""Permalinks to files and lines.

A pull request is audited as the merge of its head and base, which is no commit on the server. Each line of that tree is
therefore looked up in the head, and then in the base.
"""

from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from urllib.parse import quote

from gate.model.result import Result
from gate.render.markdown import LinkBuilder, Permalink
from gate.storage.git import Repository

MAX_DIFFED_LINES = 20_000  # the comparison is quadratic in the worst case
MAX_DIFFED_BYTES = 5_000_000

type Location = tuple[str, int | None]


def build_permalink(repository_url: str, sha: str, path: str, line: int | None) -> Permalink:
    url = f"{repository_url}/blob/{sha}/{quote(path, errors='replace')}"
    if line:
        url += f"?plain=1#L{line}"  # without `plain`, GitHub ignores the anchor in a file that it renders
    return Permalink(url, line)


def resolve_merged_links(
    repository: Repository, repository_url: str, base_sha: str, head_sha: str, result: Result
) -> LinkBuilder:
    """Return the links for the locations in `result`. A file that git does not track has none."""
    lines_by_path = _collect_lines(result)
    permalinks: dict[Location, Permalink] = {}
    if lines_by_path:
        merged_entries = repository.list_entries(repository.merge(base_sha, head_sha))
        entries_by_sha = {sha: repository.list_entries(sha) for sha in (head_sha, base_sha)}
        for path, lines in lines_by_path.items():
            oids_by_sha = {sha: entries[path].oid for sha, entries in entries_by_sha.items() if path in entries}
            if not oids_by_sha:
                continue
            merged_oid = merged_entries[path].oid if path in merged_entries else None
            for line, (sha, commit_line) in _map_lines(repository, lines, merged_oid, oids_by_sha).items():
                permalinks[path, line] = build_permalink(repository_url, sha, path, commit_line)
    return lambda path, line: permalinks.get((path, line))


def _collect_lines(result: Result) -> dict[str, set[int | None]]:
    lines_by_path: dict[str, set[int | None]] = defaultdict(set)
    for audit in result.audits:
        lines_by_path[audit.path].add(None)
        for finding in audit.findings:
            lines_by_path[finding.path].add(finding.line)
    return lines_by_path


def _map_lines(
    repository: Repository, lines: set[int | None], merged_oid: str | None, oids_by_sha: Mapping[str, str]
) -> dict[int | None, tuple[str, int | None]]:
    """Return, for each of the merged file's `lines`, a commit that has it and its line number there."""
    for sha, oid in oids_by_sha.items():
        if oid == merged_oid:
            return {line: (sha, line) for line in lines}
    locations: dict[int | None, tuple[str, int | None]] = {}
    line_numbers = [line for line in lines if line is not None]
    if merged_oid and line_numbers:
        merged_lines = _read_lines(repository, merged_oid)
        for sha, oid in oids_by_sha.items():
            blocks = SequenceMatcher(None, merged_lines, _read_lines(repository, oid)).get_matching_blocks()
            for merged_start, commit_start, length in blocks:
                for line in line_numbers:
                    if merged_start < line <= merged_start + length:
                        locations.setdefault(line, (sha, line - merged_start + commit_start))
    first_sha = next(iter(oids_by_sha))
    return {line: locations.get(line, (first_sha, None)) for line in lines}


def _read_lines(repository: Repository, oid: str) -> list[bytes]:
    """Return no lines for a file that is too large to compare."""
    lines = []
    for size, chunks in repository.iter_blobs([oid]):
        if size <= MAX_DIFFED_BYTES:
            lines = b"".join(chunks).splitlines()
    if len(lines) > MAX_DIFFED_LINES:
        return []
    return lines
