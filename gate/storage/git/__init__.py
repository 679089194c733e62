"""Commits, merges and files, read from git objects."""

from gate.storage.git.repository import MergeConflict, Repository

__all__ = ["MergeConflict", "Repository"]
