"""Make the action's image small and quick to start. The Dockerfile runs `install`, `prune` and `compile`.

Every job starts a new container, so byte-code that is not in the image is compiled on every run. Importing what the
gate can use writes the byte-code of just those modules, including the standard library's, which the base image omits.
"""

import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
SOURCE_DIRECTORY = "/opt/split-gate"
OPTIONAL_PACKAGES = ("deltalake", "httpx2", "huggingface_hub", "pyarrow", "pyiceberg", "pyspark")
LARGE_PACKAGES = ("scipy", "sklearn")
BUILD_FILE_SUFFIXES = {".pyi", ".pxd", ".pyx", ".pxi", ".tp", ".h", ".hpp", ".c", ".cpp", ".a"}


@contextmanager
def skip_optional_package() -> Iterator[None]:
    """Suppress the import error of a package in OPTIONAL_PACKAGES. Any other missing module fails the build."""
    try:
        yield
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in OPTIONAL_PACKAGES:
            raise


def import_everything() -> None:
    """Import every module of the gate, and resolve its lazy imports."""
    gate = importlib.import_module("gate")
    for module_info in pkgutil.walk_packages(gate.__path__, "gate."):
        if module_info.name.endswith("__main__"):
            continue
        with skip_optional_package():
            module = importlib.import_module(module_info.name)
            for name in list(vars(module)):
                with skip_optional_package():
                    getattr(module, name)
    importlib.import_module("PIL.Image").init()


def install() -> None:
    """Install the locked dependencies with uv, from the mirror or wheel directory that pip is configured with."""
    command = ["/opt/installer/bin/uv", "pip", "install", "--python", sys.executable, "--no-cache", "--no-deps"]
    command += ["--only-binary", ":all:", "--require-hashes", "--requirement", "/opt/requirements/image.txt"]
    environment = dict(os.environ)
    for line in subprocess.check_output(["/opt/installer/bin/pip", "config", "list"], text=True).splitlines():
        key, _, value = line.partition("=")
        match key.rpartition(".")[2]:
            case "index-url" | "find-links" as option:
                command += [f"--{option}", value.strip("'")]
            case "no-index":
                command.append("--no-index")
            case "cert":
                environment["SSL_CERT_FILE"] = value.strip("'")
    subprocess.run(command, env=environment, check=True)


def prune() -> None:
    """Delete tests, build files, symbol tables, and the subpackages of LARGE_PACKAGES that nothing imports."""
    (SITE_PACKAGES / "split-gate.pth").write_text(SOURCE_DIRECTORY)
    sys.path.append(SOURCE_DIRECTORY)
    sys.dont_write_bytecode = True
    import_everything()
    for package in LARGE_PACKAGES:
        for marker in (SITE_PACKAGES / package).glob("[a-z]*/__init__.py"):
            if f"{package}.{marker.parent.name}" not in sys.modules:
                shutil.rmtree(marker.parent)
    for directory in list(SITE_PACKAGES.rglob("tests")):
        shutil.rmtree(directory, ignore_errors=True)
    for path in list(SITE_PACKAGES.rglob("*")):
        if path.suffix in BUILD_FILE_SUFFIXES and path.is_file():
            path.unlink()
    # The libraries that wheels bundle were patched after linking, and do not survive `strip`.
    extensions = [path for path in SITE_PACKAGES.rglob("*.so") if not path.parent.name.endswith(".libs")]
    # strip replaces this process, which would crash if the extensions that it has loaded were rewritten.
    os.execvp("strip", ["strip", "--strip-unneeded", *extensions])


if __name__ == "__main__":
    {"install": install, "prune": prune, "compile": import_everything}[sys.argv[1]]()
