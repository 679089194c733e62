"""Each rule example gives the finding that it quotes, and passes once fixed."""

import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/rules.md").read_text()
CONTRACT_START = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
EXAMPLE = re.compile(r"### `(\S+)`\n(?:(?!\n#).)*?```diff\n(.*?)```\n\n> (.*?)\n", re.DOTALL)
EXAMPLES = [
    pytest.param(*example, id=example[0])
    for example in EXAMPLE.findall(PAGE + Path(__file__).with_name("examples.md").read_text())
]


def audit_example(project, diff, side):
    """Return the outcomes and findings for the lines of `diff` that have no sign or the sign `side`."""
    _, *parts = re.split(r"@@ (\S+) @@\n", diff)
    files = {
        name: "".join(line[1:] for line in text.splitlines(keepends=True) if line[0] in (" ", side))
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    commands = files.pop("shell", "split-gate record").splitlines()
    project.write({**files, "split-contract.yaml": CONTRACT_START + files["split-contract.yaml"]})
    assert [project.run(*shlex.split(command)[1:]).exit_code for command in commands] == [0] * len(commands)
    audit = project.audit()
    return audit["checks"], [(finding["rule"], finding["message"]) for finding in audit["findings"]]


@pytest.mark.parametrize(("rule", "diff", "message"), EXAMPLES)
def test_an_example_gives_its_finding_and_passes_once_fixed(project, rule, diff, message):
    assert audit_example(project, diff, "-")[1] == [(rule, message)]
    (project.root / "split-artifact.json").unlink()
    checks, findings = audit_example(project, diff, "+")
    assert (checks[rule], findings) == ("skipped" if rule == "undecided-overlap" else "pass", [])
