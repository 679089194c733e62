import subprocess
from pathlib import Path

IMPORT_EVERYTHING = """
import importlib, pkgutil, gate
for module in pkgutil.walk_packages(gate.__path__, "gate."):
    if not module.name.endswith("__main__"):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name in ("deltalake", "httpx2", "huggingface_hub", "pyarrow", "pyiceberg", "pyspark"), error
import docutils.parsers.rst, duckdb, github, obstore, PIL.Image, python_calamine
import sklearn.model_selection, sklearn.tree
"""


def test_the_entry_point_is_isolated_python(image):
    assert image.entry_point == ["python", "-I", "-m", "gate.action"]


def test_every_module_and_extra_loads_from_byte_code(image):
    done = subprocess.run(image.command("python", "-IBv", "-c", IMPORT_EVERYTHING), capture_output=True, text=True)
    lines = done.stderr.splitlines()
    assert done.returncode == 0, "\n".join(line for line in lines if not line.startswith(("#", "import ")))
    loaded = [line for line in lines if line.startswith("# code object from")]
    assert len(loaded) > 500
    assert [line for line in loaded if ".pyc" not in line] == []


def test_the_examples_pass_in_the_image_as_the_release_requires(image):
    examples = f"--volume={Path(__file__).parents[2] / 'examples'}:/examples:ro"
    check = ["python", "-I", "-c", "from gate.cli import main; main()", "check", "/examples"]
    done = subprocess.run(image.command(*check, options=[examples]), capture_output=True, text=True)
    assert (done.returncode, "ACCEPT" in done.stdout) == (0, True), done.stdout + done.stderr
