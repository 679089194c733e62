"""Write the lookup tables of a `gate.audit` call to the directory that the audit reads."""

import glob
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.api.frames import Frame, is_table
from gate.api.staging import to_json_value, write_parquet
from gate.api.values import get_pandas_index, is_frame, is_record_list
from gate.engine.database import Database
from gate.errors import GateError
from gate.formats.documents import format_value


@dataclass
class LookupStager:
    db: Database
    base_directory: Path  # relative paths start here
    output_directory: Path
    table_count: int = 0

    def stage_tables(self, setting: Any) -> Any:
        """Return `setting` with each lookup's table replaced by its copy in `output_directory`."""
        if isinstance(setting, list | tuple):
            return list(map(self.stage_tables, setting))
        if not isinstance(setting, Mapping):
            return setting
        return {key: self._stage_member(key, value) for key, value in setting.items()}

    def _stage_member(self, key: str, value: Any) -> Any:
        if key != "lookup" or not isinstance(value, Mapping) or "table" not in value:
            return self.stage_tables(value)
        fields = self.stage_tables({name: field for name, field in value.items() if name != "table"})
        return {**fields, "table": self._stage_table(value["table"], has_key="key" in value)}

    def _stage_table(self, table: Any, *, has_key: bool) -> Any:
        if isinstance(table, str | os.PathLike):
            return self._copy_files(os.fspath(table))
        if isinstance(table, Mapping) and isinstance(table.get("path"), str | os.PathLike):
            return {**table, "path": self._copy_files(os.fspath(table["path"]))}
        if isinstance(table, list | tuple) and not (is_record_list(table) and "path" not in table[0]):
            return [self._stage_table(item, has_key=has_key) for item in table]
        is_mapping = isinstance(table, Mapping) or (get_pandas_index(table) is not None and not is_frame(table))
        if is_mapping and not has_key:
            return self._write_object(table)
        if not (has_key and is_table(table)):
            expected = "a path, a mapping of key to value, or a frame with lookup.key and lookup.value"
            raise GateError(f"lookup.table must be {expected}, not {type(table).__name__}")
        frame = Frame.from_data(table, "lookup.table")
        name = self._create_file_name("table.parquet")
        write_parquet(self.db, self.output_directory / name, frame, list(frame.columns))
        return name

    def _write_object(self, table: Any) -> str:
        members: dict[str, Any] = {}
        for key, value in table.items():
            if members.setdefault(format_value(key), value) is not value and members[format_value(key)] != value:
                raise GateError(f'the lookup key "{key}" has two values in lookup.table; keep one')
        name = self._create_file_name("table.json")
        (self.output_directory / name).write_text(json.dumps(members, default=to_json_value))
        return name

    def _copy_files(self, pattern: str) -> list[str]:
        matches = [pattern]
        if not (self.base_directory / pattern).is_file():
            # `Path.glob` rejects an absolute pattern.
            matches = sorted(glob.glob(pattern, root_dir=self.base_directory, recursive=True))  # noqa: PTH207
        paths = [path for match in matches if (path := self.base_directory / match).is_file()]
        if not paths:
            raise GateError(f'lookup.table: no file matches "{pattern}"')
        names = [self._create_file_name(path.name) for path in paths]
        for path, name in zip(paths, names, strict=True):
            shutil.copyfile(path, self.output_directory / name)
        return names

    def _create_file_name(self, base_name: str) -> str:
        self.table_count += 1
        directory_name = f"lookup {self.table_count}"
        (self.output_directory / directory_name).mkdir()
        return f"{directory_name}/{base_name}"
