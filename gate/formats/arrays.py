"""NumPy's .npy and .npz. Pickled objects are never loaded."""

import io
import zlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any
lazy import zipfile
lazy from tokenize import TokenError

lazy import numpy as np

from gate.engine.database import Database
from gate.formats.documents import scan_array, validate_nested_lists
from gate.formats.files import File
from gate.formats.format import Detection, Document, Format, Sample, convert_integer_columns
from gate.formats.json_records import SAMPLE_RECORDS
from gate.formats.scan import Scan


class NpyFormat(Format):
    name = "npy"
    extensions = (".npy",)
    is_text = False
    writable_shapes = ("list",)
    is_one_value = True

    def detect(self, file: File, sample: Sample) -> Detection | None:
        return Detection(self) if sample.data.startswith(b"\x93NUMPY") else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        # Mapping the file checks the shape in its header against its size before anything is allocated.
        array = _load_array_file(file, lambda: np.lib.format.open_memmap(path, mode="r"))
        return scan_array(db, file.display_path, _list_entries(file, array))

    def read_value(self, file: File, path: Path) -> Any:
        return _load_array_file(file, lambda: np.lib.format.open_memmap(path, mode="r").tolist())

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        _, document = documents[-1]
        entries = next(iter(convert_integer_columns(document.parts[0]).values()))
        output = io.BytesIO()
        np.save(output, np.array(entries))
        return output.getvalue()


class NpzFormat(Format):
    name = "npz"
    extensions = (".npz",)
    is_text = False
    writable_shapes = ("lists",)
    stores_members = True
    is_one_value = True

    def detect(self, file: File, sample: Sample) -> Detection | None:
        return Detection(self) if sample.data.startswith(b"PK\x03\x04") and b".npy" in sample.data[:512] else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        raise file.create_error("an .npz file contains several lists; name it under membership.lists")

    def read_members(self, file: File, path: Path, is_expected: Callable[[str], bool]) -> Any:
        return read_arrays(file, path, is_expected)

    def read_value(self, file: File, path: Path) -> Any:
        def load_members() -> dict[str, Any]:
            with np.load(path) as archive:
                return {name: archive[name].tolist() for name in archive.files}

        return _load_array_file(file, load_members)

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        """`np.savez` would take a partition named `file` for its own parameter."""
        _, document = documents[-1]
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, entries in convert_integer_columns(document.parts[0]).items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, np.array(entries))
        return output.getvalue()


def read_arrays(file: File, path: Path, is_expected: Callable[[str], bool]) -> dict[str, list[Any]]:
    """Return the expected arrays of an archive. A scalar, such as a seed, is left out."""

    def load_members() -> dict[str, Any]:
        with zipfile.ZipFile(path) as archive:
            file.validate_archive_size(archive)
            members = {name.removesuffix(".npy"): name for name in archive.namelist() if name.endswith(".npy")}
            for name in members:
                if not is_expected(name):
                    file.report_skipped("member", name)
            return {
                name: np.lib.format.read_array(archive.open(member), allow_pickle=False)
                for name, member in members.items()
                if is_expected(name)
            }

    return {
        name: _list_entries(file, array) for name, array in _load_array_file(file, load_members).items() if array.ndim
    }


def _load_array_file[T](file: File, load: Callable[[], T]) -> T:
    try:
        return load()
    except (ValueError, OverflowError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise file.create_error(
                "it contains pickled objects, which are never loaded; save it with `.astype(str)`"
            ) from None
        raise file.create_error(f"this is not a whole NumPy file: {error}") from None


def _list_entries(file: File, array: Any) -> list[Any]:
    if array.dtype.kind == "f" and (np.modf(array)[0] > 0).any():
        raise file.create_error("it contains fractions where ids or positions are expected")
    if array.dtype.kind == "b":
        raise file.create_error(
            "it contains a true/false mask; save the positions instead, with `np.flatnonzero(mask)`"
        )
    if array.dtype.kind not in "iufUSM" or not array.dtype.itemsize:
        raise file.create_error(f"it contains {array.dtype} values where ids or positions are expected")
    if array.ndim == 2:
        validate_nested_lists(file.display_path, array[:SAMPLE_RECORDS, :SAMPLE_RECORDS].tolist())
    if array.dtype.kind == "S":
        return _load_array_file(file, lambda: [entry.decode() for entry in array.ravel().tolist()])
    entries: list[Any] = (array.astype(str) if array.dtype.kind == "M" else array).ravel().tolist()
    return entries
