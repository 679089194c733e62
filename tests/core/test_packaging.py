"""A wheel that is built from a clone without symbolic links, which is the default on Windows."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_ships_the_schemas_and_audits_outside_the_checkout(tmp_path):
    clone = tmp_path / "clone"
    for name in ("gate", "schemas"):
        shutil.copytree(ROOT / name, clone / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    assert [path for path in clone.rglob("*") if path.is_symlink()] == []

    (wheel,) = WheelBuilder(str(clone)).build(directory=str(tmp_path), versions=["standard"])
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    schema_names = sorted(path.name for path in (installed / "gate/schemas").iterdir())
    assert schema_names == ["artifact.schema.json", "contract.schema.json", "result.schema.json"]

    script = "import gate; print(gate.__file__); print(gate.check(__import__('sys').argv[1]).verdict)"
    command = [sys.executable, "-c", script, ROOT / "examples/twenty-rows"]
    output = subprocess.run(command, cwd=installed, capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == [str(installed / "gate/__init__.py"), "ACCEPT"]
