"""The GitHub Action: `python -I -m gate.action`."""

from collections.abc import Mapping

from gate.github.events import handle_event
from gate.github.job import Job
from gate.github.run import Outcome, Run
from gate.github.settings import Settings
from gate.github.stores import use_action_stores
from gate.model.result import EXIT_CODES


def main(environment: Mapping[str, str]) -> int:
    job = Job(environment)
    exit_code = _run_event(environment, job)
    try:
        job.outputs.write()
    except Exception as error:
        job.report_error(error)
        return EXIT_CODES["ERROR"]
    return exit_code


def _run_event(environment: Mapping[str, str], job: Job) -> int:
    try:
        settings = Settings.read(environment)
        with use_action_stores(settings.stores):
            outcomes = handle_event(Run(settings, job))
    except Exception as error:
        job.report_error(error)
        return EXIT_CODES["ERROR"]
    if not outcomes:
        job.log("split-gate: this event requires no audit")
    return max((_get_exit_code(outcome, settings) for outcome in outcomes), default=0)


def _get_exit_code(outcome: Outcome, settings: Settings) -> int:
    if outcome.verdict == "HOLD" and outcome.is_published and not settings.fail_on_hold:
        return 0
    return EXIT_CODES[outcome.verdict]
