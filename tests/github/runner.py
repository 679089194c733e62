"""The environment and the output files of a step on a GitHub Actions runner."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Step:
    """The files of one run."""

    directory: Path
    exit_code: int | None = None
    log: str = ""
    workspace: Path = Path()  # in a container, the output `result` is relative to it

    @classmethod
    def prepare(cls, parent, event):
        step = cls(Path(tempfile.mkdtemp(dir=parent)))
        (step.directory / "event.json").write_text(json.dumps(event))
        for name in ("summary.md", "outputs"):
            (step.directory / name).touch()
        return step

    def build_environment(self, event_name, inputs, mount_point=None):
        directory = mount_point or self.directory
        return {
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": f"{directory}/event.json",
            "GITHUB_STEP_SUMMARY": f"{directory}/summary.md",
            "GITHUB_OUTPUT": f"{directory}/outputs",
            "GITHUB_RUN_ID": "77",
            "RUNNER_TEMP": str(directory),
            **{f"INPUT_{name.upper().replace('_', '-')}": value for name, value in inputs.items()},
        }

    @property
    def summary(self):
        return (self.directory / "summary.md").read_text()

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self.directory / "outputs").read_text().splitlines())

    @property
    def result(self):
        return json.loads((self.workspace / self.outputs["result"]).read_text())

    @property
    def rules(self):
        """The rule ids of the findings with severity error."""
        findings = (finding for audit in self.result["audits"] for finding in audit["findings"])
        return {finding["rule"] for finding in findings if finding["severity"] == "error"}

    @property
    def commands(self):
        """The names of the workflow commands that a runner would execute, in either syntax."""
        return re.findall(r"(?:^\s*::|##\[)([\w-]+)", self.log.replace("\r", "\n"), re.MULTILINE)


def extract_digests(report):
    return re.findall(r"^/split-gate approve (\w+)$", report, re.MULTILINE)
