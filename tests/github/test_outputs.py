"""The comment's advice and links, and the action's output files."""

import csv
import json
import re
from pathlib import Path

from tests.github.project import CONTRACT, FALSE_REPORT, LEAKING, OWNERS, UNRELATED, build_initial_files

PARAGRAPHS = "".join(f"Paragraph {letter}.\n\n" for letter in "ABCDEFG")


def read_linked_line(site, path):
    """Return the line that the report links to in `path`, and the commit that it is in."""
    label, sha, line = re.search(rf"\[{path}:(\d+)\]\(\S+/blob/(\w+)/{path}\?plain=1#L(\d+)\)", site.report).groups()
    assert label == line
    return site.project.git("show", f"{sha}:{path}").splitlines()[int(line) - 1], sha


def test_the_action_outputs_html_sarif_and_violations(site):
    site.open(LEAKING)
    outputs = site.run_pull_request().outputs
    assert "<title>split-gate: HOLD" in Path(outputs["html"]).read_text()
    (run,) = json.loads(Path(outputs["sarif"]).read_text())["runs"]
    assert "group-overlap" in {result["ruleId"] for result in run["results"]}
    with Path(outputs["violations"]).open() as file:
        overlap = [row for row in csv.DictReader(file) if row["rule"] == "group-overlap"]
    assert [row["id"] for row in overlap if row["partition"] == "test"] == ["r04"]
    assert Path(outputs["violations"]).stat().st_mode & 0o044 == 0o044  # later steps run as another user


def test_an_unaffected_split_has_no_violations_file(site):
    site.open(UNRELATED)
    assert site.run_pull_request().outputs.keys() == {"verdict", "result", "html", "sarif"}


def test_a_link_has_the_line_number_of_the_head_after_the_base_moved(empty_site):
    site = empty_site.start(build_initial_files() | {"README.md": PARAGRAPHS})
    head = site.open({"README.md": f"{PARAGRAPHS}20% of rows were held out.\n"})
    site.commit_to("main", {"README.md": f"# Model\n\nAn introduction.\n\n{PARAGRAPHS}"})
    assert "file=README.md,line=15," in site.run_pull_request().log
    assert read_linked_line(site, "README.md") == ("20% of rows were held out.", head)


def test_a_line_that_only_the_base_has_links_to_the_base(empty_site):
    site = empty_site.start(build_initial_files() | {"README.md": PARAGRAPHS})
    site.open({"README.md": f"# Model\n\n{PARAGRAPHS}"})
    base = site.commit_to("main", {"README.md": f"{PARAGRAPHS}20% of rows were held out.\n"})
    site.run_pull_request()
    assert read_linked_line(site, "README.md") == ("20% of rows were held out.", base)


def test_a_file_that_only_the_base_changed_links_to_the_base(site):
    site.open(LEAKING | FALSE_REPORT)
    base = site.commit_to("main", {"split-contract.yaml": f"# A comment.\n{CONTRACT}{OWNERS}"})
    site.run_pull_request()
    assert read_linked_line(site, "split-contract.yaml") == ("groups: {entity: entity}", base)


def test_two_train_rows_of_test_groups_get_the_smallest_remedy(empty_site):
    files = build_initial_files() | {"README.md": "No entity is in both train and test. Train has 19 rows.\n"}
    site = empty_site.start(files)
    site.open({"data.csv": files["data.csv"] + "s1,a\ns2,a\n", "train.txt": files["train.txt"] + "s1\ns2\n"})
    site.run_pull_request()
    visible_text = site.report.partition("<details>")[0]
    assert visible_text.startswith(
        "### split-gate: HOLD. This change breaks the contract; remove 2 rows that it added\n\n"
        "This change adds 2 rows of 1 entity to train. It leaves test unchanged.\n"
    )
    assert "Remove s1 and s2 from train" in visible_text
    assert "README" not in visible_text
    assert "split-gate record" not in site.report
    assert "Write:" not in site.report
