"""The manual's pages, parsed: their commands, snippets, tables, links and headings."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

from markdown_it import MarkdownIt

from tests.commands import ROOT

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]

_SHELLS = ("sh", "bash", "shell")
# Outside a shell block, only text that starts like this is a command. A table may leave out `summexp` before `-m`.
_COMMAND = re.compile(r"(summexp|python3?|pip|pytest|mlflow|hf|curl|-m) (?!$)")
_SPELLINGS = re.compile(r"^(python3? run\.py|python3? scripts/start\.py(?! (test|lint|ui)\b)|(?=-m ))\s*")


@dataclass(frozen=True)
class Step:
    kind: str  # "command", "python" or "file"
    text: str
    path: str = ""  # of a file


@cache
def tokens(page):
    """Blocks, each followed by the inline tokens in it."""
    blocks = MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def steps(page):
    """What a reader does, in order. A YAML block is a file to write if its first line is a comment with its path."""
    found = []
    for token in tokens(page):
        is_block = token.type in ("fence", "code_block")
        if is_block and token.info == "python":
            found.append(Step("python", token.content))
        elif is_block and (named := re.match(r"# (\S+\.yaml)\n", token.content)):
            found.append(Step("file", token.content, named[1]))
        elif is_block or token.type == "code_inline":
            for line in token.content.replace("\\\n", " ").splitlines():
                if token.info in _SHELLS or _COMMAND.match(line):
                    found += commands(line)
    return found


def commands(line):
    """Each command of a shell line, with every way to start the product spelled `summexp`."""
    words = shlex.split(line, comments=True)
    parts = (list(part) for is_joint, part in groupby(words, lambda word: word in ("&&", "|")) if not is_joint)
    return [Step("command", _SPELLINGS.sub("summexp ", shlex.join(part))) for part in parts]


def help_steps(shown):
    examples = shown.partition("== Examples ==\n")[2].partition("\n\n")[0]
    return [step for line in examples.splitlines() for step in commands(line.partition("  ")[0])]


def code_spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def table_rows(page):
    """Each row's cells, as Markdown, under their column's title."""
    rows, titles = [], []
    for before, token in pairwise(tokens(page)):
        if token.type == "thead_open":
            titles = []
        elif before.type == "th_open":
            titles.append(token.content)
        elif (before.type, token.type) == ("tr_open", "td_open"):
            rows.append((titles, []))
        elif before.type == "td_open":
            rows[-1][1].append(token.content)
    return [dict(zip(titles, cells, strict=True)) for titles, cells in rows]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and not re.match(r"[a-z]+:", target)]


def anchors(page):
    """As GitHub derives them from headings."""
    headings = (token.content for before, token in pairwise(tokens(page)) if before.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
