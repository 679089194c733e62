"""Pickles, which are recognised only to be rejected."""

import re
from collections.abc import Collection
from pathlib import Path

from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.format import Detection, Format, Sample
from gate.formats.scan import Scan


class PickleFormat(Format):
    name = "pickle"
    extensions = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
    is_text = False

    def detect(self, file: File, sample: Sample) -> Detection | None:
        is_torch_archive = sample.data.startswith(b"PK") and b"data.pkl" in sample.data[:512]
        return Detection(self) if is_torch_archive or re.match(rb"\x80[\x02-\x05]", sample.data) else None

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        raise file.create_error("a pickle can run code, so it is never loaded; save the data as CSV, JSON or .npy")
