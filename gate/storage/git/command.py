"""Running the git program."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from gate.errors import GateError
from gate.storage.git.remote import redact_message

MAX_OUTPUT_BYTES = 512 << 20  # a few tiny trees can name billions of paths

# Other GIT_ variables could point git at another repository, or make it trace the token.
KEPT_VARIABLES = ("GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")


class GitError(GateError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Git:
    """Settings are passed in the environment, so a token among them is in no argument and no file."""

    directory: Path
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def run(self, *arguments: str, input_text: str = "") -> str:
        with self.stream(*arguments, input_text=input_text) as output:
            data = output.read(MAX_OUTPUT_BYTES)
            if output.read(1):
                raise GitError(f"git {arguments[0]} listed more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
        return os.fsdecode(data).removesuffix("\n")

    def run_optional(self, *arguments: str) -> str | None:
        """Return the output, or None for exit status 1, which git uses for "not found"."""
        try:
            return self.run(*arguments)
        except GitError as error:
            if error.status != 1:
                raise
            return None

    @contextmanager
    def stream(self, *arguments: str, input_text: str = "") -> Iterator[IO[bytes]]:
        # Files, not pipes, for input and errors: so that neither process can block on the other.
        with tempfile.TemporaryFile() as input_file, tempfile.TemporaryFile() as errors:
            input_file.write(input_text.encode())
            input_file.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", "-C", self.directory, *arguments],
                    stdin=input_file,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=self._build_environment(),
                )
            except FileNotFoundError:
                raise GitError("comparing commits needs the git program, which is not installed") from None
            with process:
                assert process.stdout is not None
                yield process.stdout
            if process.returncode:
                errors.seek(0)
                message = redact_message(errors.read().decode(errors="replace"), self.secrets)
                raise GitError(f"git {arguments[0]} failed: {message}", process.returncode)

    def _build_environment(self) -> dict[str, str]:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        environment |= {key: os.environ[key] for key in KEPT_VARIABLES if key in os.environ}
        environment |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", **self.variables}
        for index, (key, value) in enumerate(self.settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return environment | {"GIT_CONFIG_COUNT": str(len(self.settings))}
