"""The result as a self-contained page without scripts, or as a fragment for another page."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gate.model.result import Result
from gate.render import breakdowns, change, charts, findings, overview, sizes, summary, table
from gate.render.escape import escape_xml, format_html_prose


def render_html(result: Result) -> str:
    return _get_environment().get_template("page.html").render(result=result)


def render_fragment(result: Result) -> str:
    """Return HTML for a notebook's output cell. Its styles apply only inside the fragment."""
    return _get_environment().get_template("report.html").render(result=result)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gate.render"),
        autoescape=True,
        finalize=_escape_value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    modules = (breakdowns, change, charts, findings, overview, sizes, summary, table)
    environment.globals.update({module.__name__.rpartition(".")[2]: module for module in modules})
    environment.filters["prose"] = lambda text: Markup(format_html_prose(text))
    return environment


def _escape_value(value: object) -> Markup:
    """Autoescape alone does not escape control characters or workflow commands."""
    if isinstance(value, Markup):
        return value
    return Markup(f"{value:.2f}" if isinstance(value, float) else escape_xml(str(value)))
