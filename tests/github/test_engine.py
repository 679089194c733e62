"""The input `engine`."""

from contextlib import nullcontext

from gate.cluster import audit
from tests.cluster.support import InProcessExecutor
from tests.github.project import LEAKING

ENGINE = "sc://127.0.0.1:15002"


def test_scheduled_audit_runs_on_the_cluster(site, github, monkeypatch):
    executor = InProcessExecutor()
    monkeypatch.setattr(audit, "connect_spark", lambda url: nullcontext({ENGINE: executor}[url]))
    site.project.save(LEAKING)
    step = site.run_schedule(engine=ENGINE)
    assert step.exit_code == 1
    assert executor.collected_bytes
    assert step.result == site.run_schedule().result
    (issue,) = github.issues.values()
    assert "group-overlap" in issue["body"]


def test_pull_request_is_an_error(site):
    site.open(LEAKING)
    assert site.run_pull_request(engine=ENGINE).exit_code == 2
    assert site.states[-1] == "error"
    assert "only for the scheduled audit" in site.report
