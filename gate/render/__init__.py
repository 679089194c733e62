"""Output formats. Each is imported only when it is requested, and gives the same bytes for the same result."""

from gate.model.result import Result
lazy from gate.render.html import render_html
lazy from gate.render.junit import render_junit
lazy from gate.render.markdown import render_markdown
lazy from gate.render.result_json import render_json
lazy from gate.render.sarif import render_sarif
lazy from gate.render.text import render_text

FORMATS = ("text", "json", "markdown", "html", "sarif", "junit")


def render(result: Result, format: str, *, colour: bool = False, width: int | None = None) -> str:
    """Return the whole output, which ends in a newline. Only the format "text" uses `colour` and `width`."""
    match format:
        case "text":
            return render_text(result, colour=colour, width=width)
        case "json":
            return render_json(result)
        case "markdown":
            return render_markdown(result)
        case "html":
            return render_html(result)
        case "sarif":
            return render_sarif(result)
        case "junit":
            return render_junit(result)
    raise ValueError(f'format must be one of {", ".join(FORMATS)}, not "{format}"')
