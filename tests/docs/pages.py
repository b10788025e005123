"""The manual's pages, and the code, links and headings in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.sandbox.cache import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = [README, *sorted(CHECKOUT.glob("sdk-docs/*.md"))]
LINKING = [*PAGES, CHECKOUT / "CHANGELOG.md", CHECKOUT / "examples/README.md"]
TUTORIAL = CHECKOUT / "sdk-docs/tutorial.md"


@dataclass(frozen=True)
class Snippet:
    """`line` is that of a block's fence, and `marks` are the words after its language."""

    page: Path
    line: int
    text: str
    language: str = ""
    marks: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks(*pages):
    return [
        Snippet(page, token.map[0] + 1, token.content, language, tuple(marks))
        for page in pages
        for token in _tokens(page)
        if token.type in ("fence", "code_block")
        for language, *marks in [token.info.split() or [""]]
    ]


def is_yaml_program(block):
    return block.language == "yaml" and bool(re.search(r"^resources:\n +\S+:\n +type: ", block.text, re.MULTILINE))


def inline_code(*pages):
    return [
        Snippet(page, line, span.content) for page in pages for line, span in _spans(page) if span.type == "code_inline"
    ]


def local_links(page):
    """Each as the path that it leads to, and its anchor."""
    links = (span.attrs["href"].partition("#") for _, span in _spans(page) if span.type == "link_open")
    return [
        ((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in links if "://" not in path
    ]


def anchors(page):
    tokens = _tokens(page)
    headings = (tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def _spans(page):
    return [(token.map[0] + 1, span) for token in _tokens(page) if token.type == "inline" for span in token.children]
