import os
import random
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from gate.errors import GateError
from gate.storage.git import MergeConflict, Repository
from tests.history.forge import CREDENTIAL, TOKEN, run_server


def read_files(repository, tree):
    entries = repository.list_entries(tree)
    blobs = repository.iter_blobs([entry.oid for entry in entries.values()])
    return {path: b"".join(chunks).decode() for (_, chunks), path in zip(blobs, entries, strict=True)}


def extend(origin, start, count, name):
    """Many commits at once, each of which rewrites one file."""
    commits = [
        f"commit refs/heads/{name}\ncommitter a <a@example.com> {2_000_000_000 + index} +0000\ndata 0\n"
        + (f"from {start}\n" if index == 0 else "")
        + f"M 644 inline {name}\ndata <<END\n{index}\nEND\n"
        for index in range(count)
    ]
    origin.git("fast-import", "--quiet", feed="".join(commits).encode())
    return origin.git("rev-parse", name)


def test_merges_edits_of_both_sides_to_one_file(origin, repository):
    start = origin.commit({"rows.csv": "a\nb\nc\nd\ne\n"})
    head = origin.commit({"rows.csv": "A\nb\nc\nd\ne\n", "é \t.txt": "new"})
    base = origin.commit({"rows.csv": "a\nb\nc\nd\nE\n"}, onto=start)
    assert read_files(repository, repository.merge(base, head)) == {"rows.csv": "A\nb\nc\nd\nE\n", "é \t.txt": "new"}


def test_a_conflict_names_its_files(origin, repository):
    start = origin.commit({"rows.csv": "a\n"})
    head = origin.commit({"rows.csv": "b\n"})
    base = origin.commit({"rows.csv": "c\n"}, onto=start)
    with pytest.raises(MergeConflict, match=r"conflicts with its base in rows\.csv;"):
        repository.merge(base, head)


def test_fetches_more_history_until_the_sides_meet(origin, repository):
    start = origin.commit({"kept": "x"})
    base, head = extend(origin, start, 300, "base"), extend(origin, start, 20, "head")
    assert read_files(repository, repository.merge(base, head)) == {"kept": "x", "base": "299\n", "head": "19\n"}


def test_an_old_common_ancestor_in_sight_does_not_hide_the_latest(origin, repository):
    old = origin.commit({"flag": "off"})
    latest = origin.commit({"flag": "on"})
    head = origin.commit({"flag": "off"})
    side = origin.commit({"side": "x"}, onto=old)
    origin.git("checkout", "--quiet", "--detach", extend(origin, latest, 40, "base"))
    origin.git("merge", "--quiet", "--no-edit", side)
    assert read_files(repository, repository.merge(origin.git("rev-parse", "HEAD"), head))["flag"] == "off"


def test_unrelated_histories_cannot_be_merged(origin, repository):
    base = origin.commit({"a": "a"})
    origin.git("checkout", "--quiet", "--orphan", "other")
    with pytest.raises(GateError, match="shares no history"):
        repository.merge(base, origin.commit({"b": "b"}))


def test_contents_that_nobody_asks_for_stay_on_the_server(origin, server, repository):
    start = origin.commit({"big": random.Random(0).randbytes(1_000_000)})
    head = origin.commit({"small": "x", "other": random.Random(1).randbytes(1_000_000)})
    entries = repository.list_entries(repository.merge(origin.commit({"more": "y"}, onto=start), head))
    assert [b"".join(chunks) for _, chunks in repository.iter_blobs([entries["small"].oid])] == [b"x"]
    assert server.bytes_sent < 20_000


def test_a_server_that_cannot_filter(origin, repository):
    origin.git("config", "uploadpack.allowFilter", "false")
    base, head = origin.commit({"a": "1"}), origin.commit({"b": "2"})
    assert read_files(repository, repository.merge(base, head)) == {"a": "1", "b": "2"}


def test_a_server_of_static_files_is_refused(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    head = origin.commit({"a": "1"})
    origin.git("update-server-info")
    with run_server(tmp_path) as server:
        server.RequestHandlerClass = partial(SimpleHTTPRequestHandler, directory=origin.root)
        with Repository.open_temporary(f"{server.url}/.git") as repository, pytest.raises(GateError, match="dumb http"):
            repository.fetch(head)


def test_a_server_that_hands_out_only_refs_is_refused(origin, server, repository):
    server.speaks_version_2 = False
    earlier, _ = origin.commit({"a": "1"}), origin.commit({"a": "2"})
    with pytest.raises(GateError, match="unadvertised object"):
        repository.fetch(earlier)


def test_branch_tip_matches_the_whole_name(origin, repository):
    tip = origin.commit({"a": "1"})
    origin.git("branch", "a/refs/heads/main", origin.commit({"a": "2"}, onto=tip))
    assert repository.get_branch_tip("main") == tip
    with pytest.raises(GateError, match='no branch "gone"'):
        repository.get_branch_tip("gone")


def test_a_server_fault_is_retried_and_a_refusal_is_not(origin, server, repository):
    first, second = origin.commit({"a": "1"}), origin.commit({"a": "2"})
    server.faults += [(502,), (503,)]
    repository.fetch(first)
    assert read_files(repository, first) == {"a": "1"}
    server.faults += [(403,)]
    with pytest.raises(GateError, match="403"):
        repository.fetch(second)


def test_only_a_sha_is_fetched(repository):
    with pytest.raises(GateError, match="full SHA"):
        repository.fetch("refs/heads/*:refs/heads/*")


def test_the_token_is_in_no_argument_trace_or_error(origin, server, repository, monkeypatch, tmp_path):
    commit, arguments, popen = origin.commit({"a": "1"}), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda line, **options: arguments.append(line) or popen(line, **options))
    monkeypatch.setenv("GIT_TRACE_CURL", str(tmp_path / "trace"))
    server.faults += [(400, f"bad {TOKEN} {CREDENTIAL}".encode(), {"Content-Type": "text/plain"})]
    with pytest.raises(GateError, match=r"bad \*\*\* \*\*\*"):
        repository.fetch(commit)
    assert arguments
    assert TOKEN not in str(arguments) and CREDENTIAL not in str(arguments)
    assert not (tmp_path / "trace").exists()


def test_a_redirect_is_not_followed(origin, server, repository, tmp_path):
    with run_server(tmp_path) as other:
        server.faults += [(302, b"", {"Location": f"{other.url}/origin.git/info/refs?service=git-upload-pack"})]
        with pytest.raises(GateError, match="302"):
            repository.fetch(origin.commit({"a": "1"}))
    assert other.seen == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_a_local_repository_of_another_user(origin):
    commit = origin.commit({"a": "1"})
    for path in (origin.root, *origin.root.rglob("*")):
        os.chown(path, 1001, 1001)
    assert Repository.open_local(origin.root).find_fork_point("main") == commit
