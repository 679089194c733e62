"""The manual's examples run, and its references list what the product has."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from compression import zstd
from pathlib import Path

import pyarrow
import pytest
from markdown_it import MarkdownIt

from gate.cli import COMMANDS, cli
from gate.rules.registry import RULES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_PAGES = sorted(ROOT.glob("examples/*/README.md"))


def iter_examples():
    """The fences of each section that writes files (```yaml title="NAME") and runs commands (```console)."""
    for page in PAGES:
        sections, tokens = {}, MarkdownIt().parse(page.read_text())
        for token, following in zip(tokens, [*tokens[1:], None], strict=True):
            if token.type == "heading_open":
                fences = sections.setdefault(following.content, [])
            elif token.type == "fence":
                fences.append(token)
        for heading, fences in sections.items():
            if any("title=" in fence.info for fence in fences) and any(fence.info == "console" for fence in fences):
                yield pytest.param(fences, id=f"{page.stem}: {heading}")


def encode_file(name, text):
    """The manual shows a compressed file decompressed, and an Arrow file's rows as JSON."""
    if name.endswith(".zst"):
        return zstd.compress(text.encode())
    if name.endswith((".arrow", ".feather")):
        table = pyarrow.Table.from_pylist(json.loads(text))
        sink = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        return sink.getvalue().to_pybytes()
    return text.encode()


def check_transcript(transcript, run_command):
    """Run each `$` line, and require each line below it in that command's output."""
    for line in transcript.splitlines():
        if line.startswith("$ "):
            output = " ".join(run_command(line[2:]).split())
        elif line.strip() != "...":
            assert " ".join(line.split()) in output


@pytest.mark.parametrize("fences", list(iter_examples()))
def test_an_example_gives_the_output_shown(project, fences):
    def run_command(command):
        program, *arguments = shlex.split(command)
        assert program == "split-gate"
        return project.run(*arguments).output

    for fence in fences:
        if title := re.search('title="(.+)"', fence.info):
            project.write({title[1]: encode_file(title[1], fence.content)})
        elif fence.info == "console":
            check_transcript(fence.content, run_command)


@pytest.mark.parametrize("name", ["chest-scans", "fine-tune", "bucket-table"])
def test_an_example_directory_gives_the_output_in_its_readme(tmp_path, name):
    directory = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run_command(command):
        process = subprocess.run(["sh", "-c", command], cwd=directory, env=environment, capture_output=True, text=True)
        return process.stdout + process.stderr

    transcripts = re.findall(r"```console\n(.*?)```", (directory / "README.md").read_text(), re.DOTALL)
    assert len(transcripts) == 2
    check_transcript("".join(transcripts), run_command)


def test_the_discovered_examples_have_no_finding(project):
    shutil.copytree(ROOT / "examples", project.root / "examples")
    result = project.result("examples")
    assert result["verdict"] == "ACCEPT"
    assert [audit["findings"] for audit in result["audits"]] == [[], [], []]


def test_the_readme_shows_the_rendered_comment(project):
    shutil.copytree(ROOT / "examples/twenty-rows", project.root, dirs_exist_ok=True)
    project.write({"README.md": "# Model\n\n20% of rows were held out.\n"})
    quoted_lines = re.findall("^> (.+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    output = project.run("check", "--format", "markdown").output
    rendered_lines = [line.rstrip() for line in output.splitlines() if line]
    assert len(quoted_lines) > 5
    assert rendered_lines[: len(quoted_lines)] == quoted_lines


def iter_keys(schema):
    members = schema.items() if isinstance(schema, dict) else enumerate(schema) if isinstance(schema, list) else ()
    for name, member in members:
        yield from member if name == "properties" else ()
        yield from iter_keys(member)


def find_code_words(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return set(re.findall(r"[$\w]+", " ".join(re.findall("`([^`\n]+)`", text))))


def test_the_contract_reference_has_every_key_of_the_schema():
    schema = json.loads((ROOT / "schemas/contract.schema.json").read_text())
    splitter = schema["properties"].pop("splitter")
    assert (
        set(iter_keys(schema)) - find_code_words("contract.md", "formats.md", "rules.md", "stores.md", "history.md")
        == set()
    )
    assert set(iter_keys(splitter)) - find_code_words("making-a-split.md") == set()
    documented = re.findall(r"^\| `([$\w]+)", (ROOT / "docs/contract.md").read_text().split("\n## ")[1], re.MULTILINE)
    assert set(documented) == {*schema["properties"], "splitter"}


def test_the_rule_reference_is_the_rule_list():
    introduction = (ROOT / "docs/rules.md").read_text().split("\n## ")[0]
    documented = re.findall(r"^\| `([a-z-]+)` \|", introduction, re.MULTILINE)
    assert sorted(documented) == sorted(rule.name for rule in RULES)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_reference_has_every_option(name):
    introduction, *sections = (ROOT / "docs/commands.md").read_text().split("\n## ")
    (section,) = [section for section in sections if name in re.findall(r"\w+", section.splitlines()[0])]
    documented = set(re.findall(r"`(--[\w-]+)", introduction + section))
    parameters = cli.get_command(None, name).params
    options = {option for each in parameters for option in each.opts + each.secondary_opts if option.startswith("--")}
    assert options - documented == set()


@pytest.mark.parametrize(
    "page", [*PAGES, *EXAMPLE_PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_link_targets_exist(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("(?s)```.*?```", "", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall("^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
