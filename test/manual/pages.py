"""The manual's pages, and the examples on each."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(
    str(each.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "examples/*/README.md")
    for each in ROOT.glob(pattern)
)
# Output, diagrams and abridged IR are no examples. An editor's settings need that editor.
LISTINGS = {"", "text", "mlir", "lua"}
FENCED = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")


class Block(NamedTuple):
    kind: str  # "tile", "python", "sh", "console", "cpp" or "cmake".
    text: str
    place: str


def is_python(text: str) -> bool:
    """Tile is coloured as Python too. A file of helpers alone says its name on its first line."""
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return not re.match(r"# \w+\.tile\n", text)


def blocks_of(page: str) -> list[Block]:
    text, blocks = (ROOT / page).read_text(encoding="utf-8"), []
    for found in FENCED.finditer(text):
        kind, body = found[2], re.sub(f"(?m)^{found[1]}", "", found[3])
        if kind in ("python", "py"):
            kind = "python" if is_python(body) else "tile"
        if kind not in LISTINGS:
            line = text.count("\n", 0, found.start()) + 1
            blocks.append(Block(kind, body, f"{page}:{line}"))
    return blocks


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def broken_links_of(page: str) -> list[str]:
    """The relative links whose file or heading is missing."""
    path, broken = ROOT / page, []
    for link in re.findall(r"\]\(([^:)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(path))):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


def save(block: Block, folder: Path) -> str:
    """Writes a block of Tile under the name on its first line, or else under that of its last entry."""
    named = re.match(r"# (\w+)\.tile\n", block.text)
    name = (named[1] if named else re.findall(r"(?m)^(?:kernel|func) (\w+)", block.text)[-1]) + ".tile"
    (folder / name).write_text(block.text, encoding="utf-8")
    return name
