"""SARIF output against the OASIS schema, which is not ours to ship: SARIF_SCHEMA names a copy."""

import json
import os
from pathlib import Path

import pytest
from jsonschema.validators import validator_for

from gate.render import render
from tests.render.samples import SAMPLES, build_result_with_text

RESULTS = {**SAMPLES, "odd text": build_result_with_text("a b\n[c]{d}\x1b")}


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA is not set, so SARIF was not validated")
@pytest.mark.parametrize("name", RESULTS)
def test_sarif_is_valid(name):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes())
    validator = validator_for(schema)(schema)
    log = json.loads(render(RESULTS[name], "sarif"))
    validator.validate(log)
    assert not validator.is_valid({**log, "runs": [{"results": []}]})
