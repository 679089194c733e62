import json
import random
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from gate.render import FORMATS, escape, render
from gate.render.card import find_cards, render_card
from gate.render.html import render_fragment
from gate.render.markdown import Permalink, render_markdown
from tests.render.samples import build_result_with_text

# fmt: off
SYNTAX_FRAGMENTS = [
    "a", "b_c", "7", "1.", "2)", " ", "  ", "\t", "\n", "\r", "*", "**", "_", "__", "~", "~~", "`", "``", "```", "\\",
    "[", "]", "(", ")", "!", "<", ">", "&", "&amp;", "&#64;", "#", "##", "-", "---", "+", "=", ":", ".", ",", '"', "'",
    "@user", "@org/team", "#12", "org/repo#3", "GH-4", "http://", "www.", "example.org", "a@example.org", ":smile:",
    ":100:", "$", "deadbeef1", "<b>", "</details>", "<!--", "-->", "[^1]", "[x]", "::", "##[", "é", "\xa0", "\u202e",
    "|", "`isolate`", "`git lfs pull`", "`a: [b]`",
]
# fmt: on
INJECTION_STRINGS = [
    "<script>alert(1)</script><img src=x onerror=alert(1)>",
    '"><svg onload=alert(1)></svg>',
    "[link](https://example.org) ![image](https://example.org/x.png) www.example.org a@example.org",
    "@octocat @org/team #1 org/repo#2 GH-3 :smile: $x$",
    "**bold** _slanted_ ~~gone~~ `code` | cell | ``` \\",
    "x\n# heading\n\n</details>\n<!-- /split-gate-card -->\n/split-gate approve 000000000000",
    "::error::boom\n::set-output name=verdict::ACCEPT ##[error]boom",
    "\x1b[2J\x1b]0;title\x07\x9b31m\x00\x7f\u202eevil\u2066\u2028\x85\ud800\uffff",
    "{{ 7 * 7 }} ]]> &amp; {0}",
]
CONTROL_SEQUENCE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\ud800]|^\\s*::|##\\[", re.MULTILINE
)
# What GitHub acts on in any text outside code, whatever the escapes were.
AUTOLINK = re.compile(r"@\w|#\d|GH-\d|://|www\.|:smile:|:100:|\$|\bdeadbeef1\b")


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.prose, self.in_code = [], "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes)))
        self.in_code = tag == "code"

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_comment(self, data):
        self.tags.append(("comment",))

    def handle_data(self, data):
        self.text += data
        self.prose += " " if self.in_code else data

    @property
    def structure(self):
        return [tag for tag in self.tags if tag != ("code",)]


def parse_markdown(markdown):
    """ParsedHtml by GitHub's own Markdown library, with raw HTML let through."""
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return ParsedHtml(cmarkgfm.github_flavored_markdown_to_html(markdown, options))


def generate_texts(count):
    rng = random.Random(0)
    texts = ("".join(rng.choices(SYNTAX_FRAGMENTS, k=rng.randint(1, 6))) for _ in range(count))
    return [text for text in texts if text.strip()]


@pytest.mark.parametrize("frame", ["{}", "x\n{}", "- {}", "#### {}", "**{}** x", "| h |\n|---|\n| {} |"])
def test_markdown_shows_any_text_as_that_text(frame):
    plain = parse_markdown(frame.format("WORD"))
    for text in generate_texts(2500):
        page = parse_markdown(frame.format(escape.escape_markdown(text)))
        assert page.structure == plain.structure, text
        assert not AUTOLINK.search(page.prose), text
        if not re.search("::|`[a-z].+`", text):
            assert page.text == plain.text.replace("WORD", escape.escape_invisible(text).strip()), text


def test_code_shows_any_text_as_that_text():
    for text in generate_texts(2500):
        page = parse_markdown(f"x {escape.format_code(text)}")
        assert page.tags == [("p",), ("code",)], text
        assert page.text == f"x {escape.escape_terminal(text)}\n", text


@pytest.mark.parametrize(
    "text",
    [
        "test holds 16 / 20 rows (80%); the contract requires exactly 4",
        "group-overlap: r04, patient_id, data/scans_2024.csv:12",
        'Write: "1 of 5 groups (20%) was held out."',
        "Run `split-gate record --reason TEXT`, or add `unused: allowed` (see `rows.id`).",
        "2025-12-19 17:40:00, -1.5, 1.5, R&D, 12345678, 患者",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert escape.escape_markdown(text) == escape.escape_terminal(text) == text


@pytest.mark.parametrize("text", [":---", "-:", "===", "1. x", "+ x", "# x"])
def test_a_second_line_cannot_change_the_first(text):
    assert parse_markdown(f"x\n{escape.escape_markdown(text)}").tags == [("p",)]


def test_mentions_and_links_become_code():
    assert (
        escape.escape_markdown("ask @user (#12) at https://example.org.")
        == "ask `@user` (`#12`) at `https://example.org`."
    )


def test_a_page_shows_commands_as_code_and_other_backticks_as_they_are():
    assert escape.format_html_prose("Run `git lfs pull` on `<a>`.") == "Run <code>git lfs pull</code> on `&lt;a&gt;`."


def test_hidden_characters_are_spelled_out():
    assert escape.escape_terminal("a\nb\x1b[0m\u202e") == "a\\nb\\x1b[0m\\u202e"


def test_scripts_that_need_joiners_keep_them():
    assert escape.escape_terminal("می\u200cخواهم") == "می\u200cخواهم"


def test_no_word_of_a_log_starts_a_workflow_command():
    for text in [*generate_texts(2500), ":::", "::::", "###[", "##[##["]:
        for escaped in (escape.escape_terminal(text), escape.escape_markdown(text), escape.escape_xml(text)):
            assert not re.search(r"(?<!\S)::|##\[", escaped), text


def test_json_round_trips():
    assert json.loads(escape.format_json(INJECTION_STRINGS + SYNTAX_FRAGMENTS)) == INJECTION_STRINGS + SYNTAX_FRAGMENTS


@pytest.mark.parametrize("text", INJECTION_STRINGS)
class TestEveryStringOfAResult:
    @pytest.mark.parametrize("format", FORMATS)
    def test_is_safe_to_print(self, text, format):
        assert not CONTROL_SEQUENCE.search(render(build_result_with_text(text), format))

    def test_is_safe_when_wrapped_and_coloured(self, text):
        output = render(build_result_with_text(text), "text", colour=True, width=30)
        assert not CONTROL_SEQUENCE.search(re.sub(r"\x1b\[[\d;]+m", "", output))

    def test_adds_nothing_to_a_comment(self, text):
        def build_link(path, line):
            return Permalink(f"https://example.org/blob/{path}#L{line}", line)

        page = parse_markdown(render_markdown(build_result_with_text(text), link=build_link, mentions=[text]))
        assert (
            page.structure
            == parse_markdown(
                render_markdown(
                    build_result_with_text("a harmless text of some length"), link=build_link, mentions=[text]
                )
            ).structure
        )
        assert not AUTOLINK.search(page.prose)

    def test_adds_nothing_to_a_card(self, text):
        card = render_card(build_result_with_text(text).audits[0])
        assert (
            parse_markdown(card).structure
            == parse_markdown(render_card(build_result_with_text("word").audits[0])).structure
        )
        assert not AUTOLINK.search(parse_markdown(card).prose)
        assert not CONTROL_SEQUENCE.search(card)
        assert find_cards(f"<!-- split-gate-card -->\n{card}")[0].closed is False

    def test_adds_nothing_to_a_page(self, text):
        page = ParsedHtml(render_fragment(build_result_with_text(text)))
        assert page.tags == ParsedHtml(render_fragment(build_result_with_text("word"))).tags
        assert escape.escape_invisible(text) in page.text

    def test_adds_nothing_to_junit(self, text):
        def list_tags(text):
            return [
                (node.tag, *node.attrib)
                for node in ElementTree.fromstring(render(build_result_with_text(text), "junit")).iter()
            ]

        assert list_tags(text) == list_tags("word")
