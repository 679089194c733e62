"""LaTeX: prose, headings, lists, captions and tabular environments."""

import re
from collections.abc import Sequence
from typing import Any

from pylatexenc import latexwalker
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from gate.wording.outline import Outline, ParseError
from gate.wording.tables import Grid
from gate.wording.text import OPAQUE, Text

# What TeX does not read as ordinary text, and so need not be balanced.
VERBATIM = re.compile(
    r"\\begin\{(lstlisting|minted|[vV]erbatim\*?|comment)\}.*?(?:\\end\{\1\}|\Z)"
    r"|\\(?:url|href|path)\{[^{}\n]*\}"
    r"|^[ \t]*\\(?:(?:re)?new(?:command|environment|columntype)|def)\b[^\n]*",
    re.DOTALL | re.MULTILINE,
)
BODY = re.compile(r"^[ \t]*\\begin\{document\}", re.MULTILINE)
HEADINGS = {"title": 1, "chapter": 2, "section": 3, "subsection": 4, "subsubsection": 5, "paragraph": 6}
SYMBOLS = {
    **{symbol: symbol for symbol in "%#&_$"},
    **dict.fromkeys((" ", "\n", ";", ":", "quad", "qquad", "xspace"), " "),
    **dict.fromkeys((",", "thinspace"), "\u202f"),
    **dict.fromkeys(("sim", "approx", "simeq", "textasciitilde"), "≈"),
    "le": "≤",
    "leq": "≤",
    "ge": "≥",
    "geq": "≥",
    "percent": "%",
    "times": "×",
    "pm": "±",
    "\\": "\n",
    **dict.fromkeys(("cite", "citep", "parencite", "autocite"), ""),
    **dict.fromkeys(("citet", "textcite", "citeauthor"), "et al"),
    **dict.fromkeys(("ref", "eqref", "cref", "Cref", "autoref", "verb", "sout", "todo"), OPAQUE),
}
SPECIALS = {"~": " ", "--": "–", "---": "—", "``": "“", "''": "”"}
SKIPPED_MACROS = {
    *("label", "footnote", "vspace", "hspace", "includegraphics", "input", "include", "setlength", "color"),
    *("hline", "cline", "toprule", "midrule", "bottomrule", "cmidrule", "addlinespace", "rowcolor", "cellcolor"),
    *("centering", "noindent", "small", "footnotesize", "scriptsize", "bf", "it", "em", "bfseries", "maketitle", "!"),
}
ARGUMENTS = {
    **dict.fromkeys(("num", "numprint", "caption", "makecell", "thead", "rowcolor", "cellcolor", "todo"), "[{"),
    **dict.fromkeys(("cline", "sout", "paragraph", "textsc", "texttt"), "{"),
    **dict.fromkeys(("SI", "qty", "nicefrac", "sfrac", "tfrac", "scalebox"), "{{"),
    **dict.fromkeys(("multicolumn", "multirow", "resizebox"), "{{{"),
}
TABLES = {"tabular": "[{", "tabular*": "{[{", "tabularx": "{{", "tabulary": "{{", "longtable": "[{"}
LISTS = {"itemize", "enumerate", "description"}
SKIPPED_ENVIRONMENTS = {
    "equation",
    "align",
    "gather",
    "algorithm",
    "algorithmic",
    "tikzpicture",
    "thebibliography",
    "quote",
}

Node = Any


def read(source: str, outline: Outline) -> None:
    context = latexwalker.get_default_latex_context_db()
    context.add_context_category(
        "reports",
        macros=[MacroSpec(name, arguments) for name, arguments in ARGUMENTS.items()],
        environments=[EnvironmentSpec(name, arguments) for name, arguments in TABLES.items()],
        prepend=True,
    )
    body = BODY.search(source)
    start = body.start() if body else 0
    for line in source[:start].splitlines():
        outline.add_comment(line.lstrip("% ") if line.startswith("%") else "")
    walker = latexwalker.LatexWalker(VERBATIM.sub(_mask_verbatim, source), context, tolerant_parsing=False)
    try:
        nodes = walker.get_latex_nodes(start, read_max_nodes=2 if body else None)[0]
    except latexwalker.LatexWalkerError as error:
        cause = str(getattr(error, "msg", "the file ends too early")).partition("\n")[0]
        raise ParseError(f"this LaTeX cannot be parsed: {cause}", getattr(error, "pos", None)) from None
    reader = _Reader(outline)
    reader.read([node for node in nodes if getattr(node, "environmentname", "") == "document"] or nodes)
    reader.flush_paragraph()


def _mask_verbatim(verbatim: re.Match[str]) -> str:
    """Return spaces, except for the braces that a definition leaves open for its later lines."""
    still_open = 0 if verbatim[1] else max(0, verbatim[0].count("{") - verbatim[0].count("}"))
    return ("{" * still_open).ljust(len(verbatim[0]))


def _get_arguments(node: Node) -> list[Node]:
    return [argument for argument in (node.nodeargd.argnlist if node.nodeargd else []) if argument is not None]


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.text = Text()
        self.grid: Grid | None = None
        self.span = 1
        self.caption = ""
        self.is_inline = False

    def flush_paragraph(self) -> None:
        if self.grid is None and not self.is_inline:
            self.outline.add_paragraph(self.text)
            self.text = Text()

    def read(self, nodes: Sequence[Node]) -> None:
        is_rule = False
        for node in nodes:
            if isinstance(node, latexwalker.LatexMacroNode):
                is_rule = node.macroname == "cmidrule"
                self._read_macro(node)
            elif is_rule:  # \cmidrule(lr){2-3}, whose arguments the parser cannot describe
                is_rule = not isinstance(node, latexwalker.LatexGroupNode)
            elif isinstance(node, latexwalker.LatexCharsNode):
                self._read_characters(node.chars, node.pos)
            elif isinstance(node, latexwalker.LatexCommentNode):
                self._read_comment(node)
            elif isinstance(node, latexwalker.LatexSpecialsNode):
                self._read_special(node)
            elif isinstance(node, latexwalker.LatexEnvironmentNode):
                self._read_environment(node)
            elif getattr(node, "displaytype", "inline") == "inline":
                self.read(node.nodelist)

    def _read_characters(self, characters: str, origin: int) -> None:
        for index, piece in enumerate(re.split(r"(\n[ \t]*\n)", characters)):
            if index % 2:
                self.flush_paragraph()
            else:
                self.text.add(piece.replace("\n", " "), origin)
            origin += len(piece)

    def _read_comment(self, node: Node) -> None:
        if "split-gate:" in node.comment or node.comment_post_space.count("\n") > 1:
            self.flush_paragraph()
        self.outline.add_comment(node.comment.lstrip("%"))

    def _read_special(self, node: Node) -> None:
        if node.specials_chars == "&" and self.grid is not None:
            self._flush_cell(self.grid)
        else:
            self.text.add(SPECIALS.get(node.specials_chars, " "), node.pos, is_exact=False)

    def _flush_cell(self, grid: Grid) -> None:
        grid.add(self.text, self.span)
        self.text, self.span = Text(), 1

    def _read_macro(self, node: Node) -> None:
        name, arguments = node.macroname, _get_arguments(node)
        if name in ("\\", "tabularnewline") and self.grid is not None:
            self._flush_cell(self.grid)
            self.grid.start_row()
        elif name in SYMBOLS:
            self.text.add(SYMBOLS[name], node.pos + 1, is_exact=SYMBOLS[name] == name)
        elif name in HEADINGS:
            self.flush_paragraph()
            self.outline.add_heading(HEADINGS[name], self._read_inline(arguments[-1:]))
        elif name in ("item", "par", "caption"):
            self.flush_paragraph()
            self.read(arguments[-1:])
            self.text.insert(" ")
            if name == "caption":
                self.flush_paragraph()
        elif name.endswith("frac") or name in ("SI", "qty"):
            self.read(arguments[:1])
            self.text.insert("/" if name.endswith("frac") else " ")
            self.read(arguments[1:])
        elif name not in SKIPPED_MACROS:
            if name == "multicolumn" and arguments:
                span = str(self._read_inline(arguments[:1]))[:4]
                self.span = int(span) if span.isdecimal() else 1
            self.read(arguments[-1:])
            self.text.add("" if arguments else OPAQUE + " ", node.pos, is_exact=False)

    def _read_inline(self, nodes: Sequence[Node]) -> Text:
        reader = _Reader(Outline())
        reader.is_inline = True
        reader.read(nodes)
        return reader.text

    def _read_environment(self, node: Node) -> None:
        name = node.environmentname
        if self.grid is not None or self.is_inline:
            self.text.extend(self._read_inline(node.nodelist))
            return
        self.flush_paragraph()
        if name in TABLES:
            self.grid = Grid()
            self.read(node.nodelist)
            self._flush_cell(self.grid)
            self.outline.add_table(self.grid.rows, self.caption)
            self.grid = None
        elif name.rstrip("*") in SKIPPED_ENVIRONMENTS:
            self.outline.add_code(Text())
        elif name in LISTS or name.startswith(("table", "figure")):
            captions = [child for child in node.nodelist if getattr(child, "macroname", "") == "caption"]
            self.caption = str(self._read_inline(_get_arguments(captions[0])[-1:])) if captions else ""
            self.outline.open_block(self.caption)
            self.read(node.nodelist)
            self.flush_paragraph()
            self.outline.close_block()
            self.caption = ""
        else:
            self.read(node.nodelist)
            self.flush_paragraph()
