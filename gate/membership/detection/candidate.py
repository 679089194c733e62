"""What a form's `detect` receives and returns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gate.contract.model import Role
from gate.membership.detection.partition_names import PartitionName, parse_partition_name
from gate.membership.detection.sampler import Sampler
from gate.membership.detection.samples import TableSample

MEDIA_FILE = re.compile(
    r"(?i)\.(jpe?g|png|gif|bmp|tiff?|webp|p[gpb]m|dcm|nii|nii\.gz|svs|wav|flac|mp[34]|ogg|m4a|avi|mov|mkv|webm|pdf|xml"
    r"|midi?|ply|obj|pcd|mat|pt|pth|ckpt|h5|bin|safetensors|onnx|svg)$"
)
SECONDARY_PATH = re.compile(
    r"(?i)(^|[/_. -])(old|archived?|backups?|bak|deprecated|legacy|obsolete|tmp|examples?|demo|toy|dummy|debug|fixtures"
    r"|tests|results?|outputs?|logs?|preds?|predictions?|submissions?|metrics|scores|history|stats|config)(?=[/_. -])"
)
MAX_FILES_PER_DIRECTORY = 200  # a directory with more stores one row per file
MAX_SAMPLED_TABLES = 40


@dataclass(frozen=True)
class Candidate:
    """One way to read a split from the files."""

    membership: Mapping[str, Any]  # as in a contract
    samples: Sequence[TableSample]  # of the first split's tables, train first
    paths: Sequence[str]  # every file that it uses
    arguments: Sequence[str]  # of the `init` command that drafts it
    source: Any = None  # a TABLE
    roles: Mapping[str, Role] = field(default_factory=dict)  # of each partition, where they are known
    combined_partition: str | None = None  # such as `trainval`, which may overlap train and validation
    ignored_names: Sequence[str] = ()  # further lists or columns of its file, which `partitions` excludes
    row_count: int | None = None  # None: the rows of `samples`
    priority: int = 0  # decides between candidates with equally many rows


@dataclass
class Inventory:
    """The files to choose from, relative to the contract."""

    sampler: Sampler
    paths: Sequence[str]
    named_paths: Sequence[str] = ()  # each must be used
    assigned_paths: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by partition
    split_column: str | None = None
    fold_column: str | None = None

    @cached_property
    def paths_by_directory(self) -> dict[str, list[str]]:
        paths_by_directory: dict[str, list[str]] = {}
        for path in self.paths:
            paths_by_directory.setdefault(path.rpartition("/")[0], []).append(path)
        return paths_by_directory

    @cached_property
    def table_paths(self) -> list[str]:
        """The files that may be tables or lists, most promising first."""
        table_paths = list(self.named_paths)
        for paths in self.paths_by_directory.values():
            paths_by_extension = group_by_extension(path for path in paths if not MEDIA_FILE.search(path))
            for extension, same_paths in paths_by_extension.items():
                if len(same_paths) <= MAX_FILES_PER_DIRECTORY or extension in ("parquet", "arrow"):
                    table_paths += same_paths
        return sorted(dict.fromkeys(table_paths), key=lambda path: (is_secondary(path), -self.get_size(path)))

    @cached_property
    def partition_names(self) -> dict[str, PartitionName]:
        """By path, for the tables that are named after a partition."""
        return {path: name for path in self.table_paths if (name := parse_partition_name(path))}

    def get_size(self, path: str) -> int:
        try:
            return (self.sampler.paths.directory / path).stat().st_size
        except OSError:  # a broken link
            return 0

    def iter_tables(self) -> Iterator[TableSample]:
        """Yield the readable tables among the named files and the most promising others."""
        for path in self.table_paths[: max(MAX_SAMPLED_TABLES, len(self.named_paths))]:
            if sample := self.sampler.try_read(path):
                yield sample


def is_secondary(path: str) -> bool:
    """Whether `path` is named as an archive, an example or a model's output."""
    return SECONDARY_PATH.search(path) is not None


def group_by_extension(paths: Iterable[str]) -> dict[str, list[str]]:
    paths_by_extension: dict[str, list[str]] = {}
    for path in paths:
        _, dot, extension = path.rpartition("/")[2].rpartition(".")
        paths_by_extension.setdefault(extension if dot else "", []).append(path)
    return paths_by_extension


def find_numbered_series(templates: Iterable[str]) -> list[tuple[str, str, dict[str, str]]]:
    """Return each group of `templates` that differ in one number only: its prefix, its suffix and each by number."""
    groups: dict[tuple[str, str], dict[str, str]] = {}
    for template in templates:
        for match in re.finditer(r"\d+", template):
            groups.setdefault((template[: match.start()], template[match.end() :]), {})[match[0]] = template
    series = []
    for (prefix, suffix), members in groups.items():
        numbers = sorted(map(int, members))
        is_consecutive = numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
        if len(members) > 1 and (is_consecutive or is_fold_prefix(prefix)):
            series.append((prefix, suffix, {number: members[number] for number in sorted(members, key=int)}))
    return series


def is_fold_prefix(prefix: str) -> bool:
    return re.search(r"(?i)(fold|split|seed|cv)s?[-_=/]?$", prefix) is not None
