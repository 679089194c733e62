import json
import os
import random
from pathlib import Path

import pytest

from gate.contract.paths import PathResolver
from gate.errors import InputError
from gate.storage.git import Repository
from gate.storage.git.snapshot import Snapshot
from gate.storage.git.tree import Tree
from tests.history.forge import CREDENTIAL, run_server


@pytest.fixture
def create_snapshot(origin, repository, tmp_path):
    def make(files):
        commit = origin.commit(files)
        repository.fetch(commit)
        return Snapshot(Tree(repository, commit), tmp_path / "snapshot")

    return make


def test_a_glob_finds_in_a_snapshot_what_it_finds_in_a_checkout(origin, tmp_path):
    names = ["a.csv", "d/b.csv", "d/.c.csv", "d/e/f.csv", ".h/i.csv", "*/j.csv", "x[1]/k.csv", "x[1]/l[2].csv"]
    links = {"link": Path("d/e"), "d/up.csv": Path("../a.csv"), "d/e/loop": Path(".."), "two": Path("link/f.csv")}
    tree = Tree(Repository.open_local(origin.root), origin.commit({name: name for name in names} | links))
    rng, parts, matched = random.Random(0), ["*", "**", "d", "e", "link", "..", ".*", "[de]"], 0
    for index in range(300):
        directory = rng.choice(["", "d", "x[1]"])
        last = rng.choice(["*.csv", "**", "*", "f.csv", "two", "l[2].csv", ".*"])
        pattern = "/".join([*rng.choices(parts, k=rng.randrange(3)), last])
        try:
            expected = PathResolver(origin.root / directory, origin.root, origin.root).list_matches(pattern)
        except InputError:
            continue
        snapshot = Snapshot(tree, tmp_path / str(index))
        snapshot.write_files(tree.find_entries(directory, pattern))
        found = PathResolver(snapshot.root / directory, snapshot.root, snapshot.root)
        assert found.list_matches(pattern) == expected, (directory, pattern)
        assert all(
            found.resolve_file(name).read_text() == (origin.root / directory / name).read_text() for name in expected
        )
        matched += bool(expected)
    assert matched > 50


def test_only_what_is_named_is_taken(create_snapshot):
    snapshot = create_snapshot({"data/a.csv": "a", "data/b.py": "b", "c.csv": "c"})
    snapshot.write_files(snapshot.tree.find_entries("", "data/*.csv"))
    assert [path.name for path in snapshot.root.rglob("*.*")] == ["a.csv"]


@pytest.mark.parametrize("target", ["../secret.csv", "{tmp}/secret.csv", "data.csv"])
def test_a_link_out_of_the_repository_or_in_a_circle_leads_nowhere(create_snapshot, tmp_path, target):
    (tmp_path / "secret.csv").write_text("secret")
    snapshot = create_snapshot({"data.csv": Path(target.format(tmp=tmp_path))})
    snapshot.write_files(snapshot.tree.find_entries("", "data.csv"))
    assert os.path.lexists(snapshot.root / "data.csv") and not (snapshot.root / "data.csv").exists()


def test_a_crafted_tree_cannot_write_outside(origin, tmp_path):
    blob = origin.git("hash-object", "-w", "--stdin", feed=b"x")
    inner = origin.git("mktree", feed=f"100644 blob {blob}\tplanted\n".encode())
    tree = Tree(Repository.open_local(origin.root), origin.git("mktree", feed=f"040000 tree {inner}\t..\n".encode()))
    with pytest.raises(InputError, match="outside the repository"):
        Snapshot(tree, tmp_path / "snapshot").write_files(["../planted"])
    assert not (tmp_path / "planted").exists()


def test_lfs_objects_come_from_the_repository_or_the_fork(create_snapshot, server):
    files = {"a": server.store("ours"), "copy": server.store("ours"), "b": server.store("theirs", "fork")}
    snapshot = create_snapshot(files | {".lfsconfig": f"[lfs]\nurl = {server.url}/elsewhere\n"})
    snapshot.write_files(files)
    assert [(snapshot.root / name).read_text() for name in files] == ["ours", "ours", "theirs"]


def test_lfs_objects_are_asked_for_in_batches(create_snapshot, server):
    files = {f"{index}.txt": server.store(str(index)) for index in range(130)}
    snapshot = create_snapshot(files)
    snapshot.write_files(files)
    assert all((snapshot.root / name).read_text() + ".txt" == name for name in files)
    assert sum(path.endswith("/batch") for path, _ in server.seen) == 2


@pytest.mark.parametrize("served", [b"fake", b"da", b"data and more"])
def test_an_lfs_object_must_match_its_pointer(create_snapshot, server, served):
    snapshot = create_snapshot({"rows.csv": server.store("data")})
    server.objects = dict.fromkeys(server.objects, served)
    with pytest.raises(InputError, match=r"rows\.csv: its Git LFS object does not match"):
        snapshot.write_files(["rows.csv"])


def test_an_lfs_object_that_was_never_pushed(create_snapshot, server):
    with pytest.raises(InputError, match=r"rows\.csv: the server lacks its Git LFS object"):
        create_snapshot({"rows.csv": server.store("data", "neither")}).write_files(["rows.csv"])


def test_storage_on_another_host_is_retried_and_never_sees_the_token(create_snapshot, server, tmp_path):
    snapshot = create_snapshot({"a": server.store("a"), "b": server.store("b")})
    with run_server(tmp_path) as storage:
        storage.objects, server.storage_url, storage.faults = server.objects, storage.url, [(503,)]
        snapshot.write_files(["a"])
        storage.faults = [(500,)] * 3
        with pytest.raises(InputError, match=r"^b: its Git LFS object could not be downloaded \(HTTP 500\)$"):
            snapshot.write_files(["b"])
    assert (snapshot.root / "a").read_text() == "a"
    assert len(storage.seen) == 5 and CREDENTIAL not in str(storage.seen)


def test_a_local_repository_uses_the_lfs_objects_that_it_has(origin, server, tmp_path):
    tree = Tree(Repository.open_local(origin.root), origin.commit({"a": server.store("data")}))
    with pytest.raises(InputError, match="git lfs fetch"):
        Snapshot(tree, tmp_path / "first").write_files(["a"])
    (oid,) = server.objects
    origin.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "data"})
    Snapshot(tree, tmp_path / "second").write_files(["a"])
    origin.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": None, "a": "data"})
    Snapshot(tree, tmp_path / "third").write_files(["a"])
    assert (tmp_path / "second/a").read_text() == (tmp_path / "third/a").read_text() == "data"


def test_lfs_error_has_the_message_of_the_server(create_snapshot, server):
    snapshot = create_snapshot({"rows.csv": server.store("data")})
    (oid,) = server.objects
    snapshot.tree.repository.fetch_blobs([snapshot.tree.entries["rows.csv"].oid])
    error = {"code": 403, "message": f"Over its data quota. {CREDENTIAL}"}
    for fault in (
        (403, json.dumps(error).encode()),
        (200, json.dumps({"objects": [{"oid": oid, "error": error}]}).encode()),
    ):
        server.faults.append(fault)
        with pytest.raises(InputError, match=r"403: Over its data quota\. \*\*\*\)$"):
            snapshot.write_files(["rows.csv"])


@pytest.mark.parametrize(("content", "download_count"), [("data", 0), ("date", 1)])
def test_workspace_copy_with_the_digest_is_not_downloaded(
    create_snapshot, origin, server, tmp_path, content, download_count
):
    tree = create_snapshot({"rows.csv": server.store("data")}).tree
    origin.write({"rows.csv": content})
    Snapshot(tree, tmp_path / "other", workspace=origin.root).write_files(["rows.csv"])
    assert (tmp_path / "other/rows.csv").read_text() == "data"
    assert sum(path.startswith("/objects/") for path, _ in server.seen) == download_count
