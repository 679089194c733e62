"""The HTML report in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from gate.render import render
from gate.render.html import render_fragment
from tests.render.samples import SAMPLES, build_large_results, build_result_with_text

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH, so the page was not opened")

# The least WCAG contrast of any visible text with what is behind it.
LEAST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const luminance = colour => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map(value => value / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
  const ratios = [...document.body.querySelectorAll("*")].filter(node => hasText(node) && node.checkVisibility())
    .filter(node => node.tagName !== "title").map(node => {
      const pair = node.tagName === "text"
        ? [getComputedStyle(node).fill, getComputedStyle(node.previousElementSibling).fill]
        : [getComputedStyle(node).color, behind(node)];
      const [a, b] = pair.map(luminance);
      return Math.max(a / b, b / a);
    });
  return ratios.length > 100 ? Math.min(...ratios) : 0;
}"""


@pytest.fixture(scope="module")
def browser():
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. The test fails if the page asks for anything else, or the browser complains."""
    events = []

    def open_page(html, scheme="light", width=1100):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}, offline=True)
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert events == []


def bar(page, tip):
    """A bar's start and width, as shares of its chart."""
    rect = page.locator("rect", has_text=tip)
    box, lane = (node.evaluate("node => node.getBoundingClientRect()") for node in (rect, rect.locator("..")))
    return pytest.approx(((box["x"] - lane["x"]) / lane["width"], box["width"] / lane["width"]), abs=0.01)


def test_the_page_shows_verdict_sizes_and_finding(visit):
    page = visit(render(SAMPLES["misreported"], "html"))
    assert page.title() == "split-gate: HOLD. The split is valid; repair the report"
    assert page.get_by_role("cell", name="16 / 20 (80%)").is_visible()
    assert "20% of rows were held out" in page.get_by_role("article").inner_text()
    assert bar(page, "test: 1 / 5 groups") == (0.8, 0.2)
    assert bar(page, "test: 16 / 20 rows") == (0.2, 0.8)


def test_charts_are_drawn_to_scale(visit):
    page = visit(render(SAMPLES["clinic"], "html"))
    titles = page.locator("figure h2").all_inner_texts()
    assert titles == ["Groups against rows", "Group sizes", "Classes", "Timeline"]
    assert bar(page, "1 row: 250 / 1,000 groups") == (0, 1)
    assert bar(page, "9 rows: 130 / 1,000 groups") == (0, 130 / 250)
    assert bar(page, "test: 1,080 / 2,210 rows") == (0, (1080 / 2210) / (301 / 480))
    assert bar(page, "validation: 2024-12-02") == (693 / 1076, 118 / 1076)


def test_checks_unfold(visit):
    page = visit(render(SAMPLES["accepted"], "html"))
    check = page.get_by_text("missing-rows")
    assert not check.is_visible()
    page.get_by_text("Checks").first.click()
    assert check.is_visible()


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(245, 246, 248)"), ("dark", "rgb(14, 17, 22)")])
def test_text_is_legible(visit, scheme, background):
    page = visit(render(SAMPLES["clinic"], "html").replace("<details", "<details open"), scheme)
    assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor") == background
    assert page.evaluate(LEAST_CONTRAST) >= 4.5


@pytest.mark.parametrize("width", [360, 1100])
def test_nothing_runs_off_the_page(visit, width):
    for name, result in (SAMPLES | build_large_results()).items():
        page = visit(render(result, "html"), width=width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        page.close()


def test_a_fragment_runs_nothing_and_styles_nothing_outside_it(visit):
    text = '"><img src=x onerror=alert(1)><script>alert(2)</script></style>'
    host = "<!doctype html><meta charset=utf-8><h1>x</h1><table><tr><td><code>x</code><svg></svg></table>"
    styles = """[...document.querySelectorAll("html, body, body > h1, body > table, body > table *")]
      .map(node => getComputedStyle(node)).map(s => [s.color, s.background, s.font, s.margin, s.padding, s.display])"""
    page = visit(host + render_fragment(build_result_with_text(text)))
    assert page.locator("img, script").count() == 0
    assert page.locator(".sg-id").first.inner_text() == text
    assert page.evaluate(styles) == visit(host).evaluate(styles)
