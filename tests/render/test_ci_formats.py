import json
from dataclasses import replace
from xml.etree import ElementTree

from gate.model.result import Check, Result
from gate.render import render
from tests.render.samples import SAMPLES, build_accepted_audit, build_finding


def render_sarif_run(result):
    (run,) = json.loads(render(result, "sarif"))["runs"]
    return run


def test_sarif_has_a_result_per_finding():
    run = render_sarif_run(SAMPLES["clinic"])
    levels = {result["ruleId"]: result["level"] for result in run["results"]}
    assert levels == {"class-coverage": "warning", "group-overlap": "error", "duplicates": "note"}
    assert levels.keys() <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert [result["suppressions"] for result in run["results"]] == [
        [],
        [],
        [{"kind": "external", "justification": "Known upstream."}],
    ]
    assert run["invocations"][0]["executionSuccessful"] is True


def test_sarif_paths_are_uris_and_messages_hold_no_link():
    odd = build_finding(message="[a](b) {0}", path="my data/a#b:c.md", line=None)
    (result,) = render_sarif_run(Result((replace(build_accepted_audit(), findings=(odd,)),)))["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20data/a%23b%3Ac.md"},
        "region": {"startLine": 1},
    }
    assert result["message"]["text"].startswith("\\[a\\](b) {{0}}\n")


def test_sarif_says_when_the_audit_could_not_run():
    (invocation,) = render_sarif_run(SAMPLES["broken"])["invocations"]
    assert invocation["executionSuccessful"] is False
    locations = [note["locations"][0]["physicalLocation"] for note in invocation["toolExecutionNotifications"]]
    assert [location["region"]["startLine"] for location in locations] == [2, 9]


def test_junit_has_a_suite_per_contract_and_a_case_per_check():
    root = ElementTree.fromstring(render(SAMPLES["several"], "junit"))
    assert root.attrib == {"name": "split-gate", "tests": "15", "failures": "1", "errors": "1"}
    assert [[suite.get(key) for key in ("name", "tests", "failures", "errors", "skipped")] for suite in root] == [
        ["a/split-contract.yaml", "7", "0", "0", "1"],
        ["b/split-contract.yaml", "7", "1", "0", "1"],
        ["c/split-contract.yaml", "1", "0", "1", "0"],
    ]
    assert root.find(".//testcase[@name='report-false']/failure").text.startswith(
        "README.md:12: error\nThe report says"
    )
    assert root.find(".//skipped").get("message") == "not required"
    assert "sorce" in root.find(".//error").get("message")


def test_junit_fails_on_errors_only():
    root = ElementTree.fromstring(render(SAMPLES["clinic"], "junit"))
    assert [case.get("name") for case in root.iterfind(".//testcase[failure]")] == ["group-overlap"]
    assert "Waived: Known upstream." in root.find(".//testcase[@name='duplicates']/system-out").text


def test_sarif_rules_have_the_descriptions_that_code_scanning_requires():
    check = Check("new-rule", "No leak", "pass", description="No row leaks.")
    audit = replace(build_accepted_audit(), checks={"new-rule": check}, findings=(build_finding(),))
    without_check, with_check = render_sarif_run(Result((audit,)))["tool"]["driver"]["rules"]
    assert with_check["fullDescription"] == {"text": "No row leaks."}
    assert with_check["help"]["text"].startswith("No row leaks. Each result gives the remedy")
    assert without_check["fullDescription"] == {"text": "Required: group-overlap."}
