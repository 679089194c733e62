import json

import pytest
from jsonschema import Draft202012Validator

from gate.contract.schema import SCHEMAS
from gate.render import render
from gate.render.result_json import serialize_result
from tests.render.samples import SAMPLES, build_result_with_text

SCHEMA = json.loads((SCHEMAS / "result.schema.json").read_text(encoding="utf-8"))
RESULTS = {**SAMPLES, "saying": build_result_with_text("a\nb")}


def forbid_additional_properties(schema):
    """The published schema leaves room for later keys. This one does not, so an undescribed key fails."""
    if not isinstance(schema, dict):
        return schema
    closure = {"additionalProperties": False} if "properties" in schema else {}
    return {key: forbid_additional_properties(value) for key, value in schema.items()} | closure


def iter_properties(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
        for value in schema.values():
            yield from iter_properties(value)


def test_the_schema_is_valid_and_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    assert [name for name, schema in iter_properties(SCHEMA) if "description" not in schema] == []
    assert {"verdict", "examples", "q75"} <= dict(iter_properties(SCHEMA)).keys()


@pytest.mark.parametrize("name", RESULTS)
def test_output_fits_the_schema(name):
    printed = json.loads(render(RESULTS[name], "json"))
    Draft202012Validator(forbid_additional_properties(SCHEMA)).validate(printed)
    assert printed == serialize_result(RESULTS[name])


def test_sizes_checks_and_findings():
    (audit,) = serialize_result(SAMPLES["misreported"])["audits"]
    assert audit["contract"] == "split-contract.yaml"
    assert audit["verdict"] == "HOLD"
    assert audit["error"] is None
    assert audit["total"] == {"rows": 20, "groups": {"entity": 5}}
    assert audit["splits"][0]["name"] is None
    test = audit["splits"][0]["partitions"]["test"]
    assert test["rows"] == 16
    assert test["groups"] == {"entity": 1}
    assert audit["checks"]["report-false"] == "fail"
    assert audit["checks"]["row-size"] == "skipped"
    assert audit["skipped"] == {"row-size": "not required"}
    assert audit["feasibility"]["status"] == "feasible"
    (finding,) = audit["findings"]
    assert [finding[key] for key in ("rule", "severity", "path", "line")] == ["report-false", "error", "README.md", 12]
    assert [claim["status"] for claim in audit["claims"]] == ["verified", "false", "ignored"]


def test_classes_dates_and_familiarity():
    test = serialize_result(SAMPLES["clinic"])["audits"][0]["splits"][0]["partitions"]["test"]
    assert test["classes"] == {"effusion": 760, "fracture": 35, "nodule": 335, "normal": 1080}
    assert test["time"] == {"first": "2025-04-01T00:00:00Z", "last": "2025-12-19T17:40:00Z"}
    assert test["known"] == {"patient": {"rows": 530, "groups": 4}}
    assert test["new"]["patient"]["rows"] == 1680


def test_an_error_has_the_same_keys():
    result = serialize_result(SAMPLES["broken"])
    (audit,) = result["audits"]
    assert result["version"] == 1
    assert result["verdict"] == "ERROR"
    assert audit["verdict"] == "ERROR"
    assert audit["error"].startswith('split-contract.yaml:2: unknown key "sorce"')
    assert audit["total"] is None
    assert audit["splits"] == []
    assert audit["findings"] == []
    assert audit["checks"] == {}


def test_infinity_is_null():
    assert (
        serialize_result(SAMPLES["ungrouped"])["audits"][0]["splits"][0]["partitions"]["test"]["target"]["max"] is None
    )
