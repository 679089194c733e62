"""Commits as data. There is no work tree, so no hook, filter or merge driver of a repository ever runs."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from gate.errors import GateError
from gate.storage.git.command import Git, GitError
from gate.storage.git.lfs import CHUNK_BYTES, LfsServer, LfsSource, LfsStore
from gate.storage.git.remote import READ_TIMEOUT_SECONDS, Remote, call_with_retries
from gate.text.phrases import join_first_words

DEPTHS = (16, 256, 4096, 2**31 - 1)  # commits of history to fetch, in turn; git reads the last as "all"
TRANSIENT_ERROR = re.compile(r"error: (5\d\d|429)|RPC failed|early EOF|hung up|timed stream|reset by peer|Empty reply")


class MergeConflict(GateError):
    def __init__(self, paths: Collection[str]) -> None:
        self.paths = tuple(sorted(paths))
        where = f" in {join_first_words(self.paths, 5)}" if paths else ""
        remedy = "resolve the conflict and push again"
        if any(path.endswith("split-artifact.json") for path in paths):
            remedy = "merge the base, resolve any other file, run `split-gate record` to repair the artifact, and push"
        super().__init__(f"the change conflicts with its base{where}; {remedy}")


class Entry(NamedTuple):
    """A tree's entry for one path."""

    mode: str
    oid: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def is_file(self) -> bool:
        return not (self.is_link or self.is_submodule)


class Repository:
    """Created by `open_local` or `temporary`."""

    def __init__(self, git: Git, lfs: LfsSource, *, is_temporary: bool) -> None:
        self.lfs = lfs
        self._git = git
        self._is_temporary = is_temporary
        self._depths: dict[str, int] = {}  # of the commits fetched
        self._present_oids: set[str] = set()  # objects known to be in the repository

    @classmethod
    def open_local(cls, root: Path) -> Self:
        """Open the repository whose top directory is `root`, whoever owns it."""
        git = Git(root, {"safe.directory": str(root.resolve())})
        git_directory = root / git.run("rev-parse", "--git-common-dir")
        return cls(git, LfsStore(git_directory, root), is_temporary=False)

    @classmethod
    @contextmanager
    def open_temporary(cls, url: str, token: str | None = None, *, fork_url: str | None = None) -> Iterator[Self]:
        """Create an empty bare repository that fetches from `url` what it is asked for, and is deleted afterwards.

        Git LFS objects come from `url` too, or else from `fork_url` if that is on the same server.
        """
        remote = Remote(url, token)
        settings = {
            "remote.origin.url": url,
            "remote.origin.promisor": "true",
            "remote.origin.partialCloneFilter": "blob:none",
            "http.followRedirects": "false",  # git would send the token on to the new host
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": str(READ_TIMEOUT_SECONDS),
            "maintenance.auto": "false",
            "gc.auto": "0",
            **({"http.extraHeader": f"Authorization: {remote.authorization}"} if token else {}),
        }
        variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ASKPASS": ""}
        with tempfile.TemporaryDirectory(prefix="split-gate-") as directory:
            git = Git(Path(directory), settings, variables, remote.secrets)
            git.run("init", "--quiet", "--bare", "--template=")
            yield cls(git, LfsServer(remote, fork_url), is_temporary=True)

    def fetch(self, *commits: str, depth: int = 1) -> None:
        """Fetch commits, by full SHA, without the contents of their files. A local repository has them already."""
        if self._is_temporary and any(self._depths.get(commit, 0) < depth for commit in commits):
            self._fetch_objects(commits, f"--depth={depth}")
            self._depths |= dict.fromkeys(commits, depth)

    def fetch_blobs(self, oids: Collection[str]) -> None:
        """Fetch, in one request, those of `oids` that the repository lacks."""
        if self._is_temporary and not self._present_oids.issuperset(oids):
            # Asking about one object would fetch it, and a merged file exists only here.
            listing = self._git.run("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
            self._present_oids.update(listing.split())
            if missing_oids := set(oids) - self._present_oids:
                self._fetch_objects(missing_oids)
                self._present_oids |= missing_oids

    def find_fork_point(self, revision: str) -> str:
        """Return the merge base of `revision` and the working tree, during an unfinished merge too.

        Without shared history, as in a shallow clone, it is `revision` itself.
        """
        commit = self._resolve_commit(revision)
        if commit is None:
            raise GateError(f'"{revision}" names no commit of this repository; is it fetched?')
        heads = list(filter(None, map(self._resolve_commit, ("HEAD", "MERGE_HEAD"))))
        return (heads and self._git.run_optional("merge-base", commit, *heads)) or commit

    def get_branch_tip(self, branch: str) -> str:
        """Return the SHA that a branch has on the server now."""
        ref = f"refs/heads/{branch}"
        lines = (
            line.split("\t") for line in self._run_remote_command("ls-remote", "--heads", "origin", ref).splitlines()
        )
        tip = next((sha for sha, name in lines if name == ref), None)
        if tip is None:
            raise GitError(f'the repository has no branch "{branch}"')
        return tip

    def merge(self, base: str, head: str) -> str:
        """Return the tree that merging two commits gives. Fetches them, with as much history as that takes."""
        for depth in DEPTHS:
            self.fetch(base, head, depth=depth)
            ancestors = (self._git.run_optional("merge-base", "--all", base, head) or "").split()
            if self._has_history(base, head, ancestors):
                break
        if not ancestors:
            raise GateError("the change shares no history with its base, so it cannot be merged")
        output = ""
        try:
            with self._git.stream(
                "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", base, head
            ) as stream:
                output = os.fsdecode(stream.read())
        except GitError as error:
            if error.status == 1 and output:
                raise MergeConflict(set(output.split("\0")[1:]) - {""}) from None
            raise
        return output.rstrip("\0\n")

    def list_entries(self, tree: str) -> dict[str, Entry]:
        """Return every file, link and submodule of a commit or tree, by path."""
        entries = {}
        for line in self._git.run("ls-tree", "-r", "-z", "--full-tree", tree).split("\0")[:-1]:
            description, _, path = line.partition("\t")
            mode, _, oid = description.split()
            entries[path] = Entry(mode, oid)
        return entries

    def iter_blobs(self, oids: Collection[str]) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Yield the size and the contents of each blob."""
        if not oids:
            return
        self.fetch_blobs(oids)
        with self._git.stream("cat-file", "--batch", input_text="".join(f"{oid}\n" for oid in oids)) as output:
            for oid in oids:
                header = output.readline().split()
                if header[1:2] != [b"blob"]:
                    raise GitError(f"the repository lacks the contents of object {oid}")
                size = int(header[2])
                chunks = (output.read(min(remaining, CHUNK_BYTES)) for remaining in range(size, 0, -CHUNK_BYTES))
                yield size, chunks
                deque(chunks, maxlen=0)  # whatever the caller left unread
                output.read(1)

    def _resolve_commit(self, revision: str) -> str | None:
        return self._git.run_optional("rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}")

    def _has_history(self, base: str, head: str, ancestors: list[str]) -> bool:
        """A shallow boundary on either side alone could hide a later common ancestor than the one found."""
        shallow_file = self._git.directory / "shallow"
        if not self._is_temporary or not shallow_file.exists():
            return True
        unshared_commits = self._git.run("rev-list", f"{base}...{head}").split()
        return len(ancestors) == 1 and set(shallow_file.read_text().split()).isdisjoint(unshared_commits)

    def _fetch_objects(self, oids: Collection[str], *depth: str) -> None:
        if not all(re.fullmatch("[0-9a-f]{40}", oid) for oid in oids):
            raise GateError("a commit must be named by its full SHA")
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
        self._run_remote_command(
            "fetch", *options, *depth, "--stdin", "origin", input_text="".join(f"{oid}\n" for oid in oids)
        )

    def _run_remote_command(self, *arguments: str, input_text: str = "") -> str:
        return call_with_retries(
            lambda: self._git.run(*arguments, input_text=input_text),
            lambda error: isinstance(error, GitError) and TRANSIENT_ERROR.search(str(error)) is not None,
        )
