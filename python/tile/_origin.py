"""What a module was opened from: enough to open it again in another process, and to place its messages."""

from __future__ import annotations

import os

from . import _native
from ._errors import ArgumentError, ReadError

TYPE_CHECKING = False  # Importing `typing` would double the time that `import tile` takes.
if TYPE_CHECKING:
    import re
    from typing import Any

UNNAMED = "<source>"
_MOST_BYTES = 64 << 20  # The library refuses a longer file.


def read(path: bytes) -> bytes:
    if b"\0" in path:
        raise ArgumentError("a path cannot hold a null character")
    try:
        with open(path, "rb") as file:
            return file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ReadError(f"cannot read `{path.decode(errors='replace')}`: {error.strerror}") from error


class Literal:
    """Source in a Python string, which may be indented. `file` has the call that compiles it, on `line`.

    The compiler sees neither the margin nor the file, so moving the string keeps its cached code and its tuning.
    """

    def __init__(self, text: str, file: str, line: int) -> None:
        self._text, self._file, self._line = text, file, line
        code = (each for each in text.split("\n") if each.strip() and not each.lstrip().startswith("#"))
        first = next(code, "")
        self._margin = first[: len(first) - len(first.lstrip(" \t"))]

    def without_margin(self) -> str:
        return "\n".join(each.removeprefix(self._margin) for each in self._text.split("\n"))

    def _before(self) -> str | None:
        """What precedes it in the file, if it stands there letter for letter. The nearest above the call wins."""
        import linecache

        lines = linecache.getlines(self._file)
        whole, limit = "".join(lines), sum(map(len, lines[: self._line + 1])) + len(self._text)
        start = whole.rfind(self._text, 0, limit)
        start = whole.find(self._text) if start < 0 else start
        return whole[:start] if start >= 0 else None

    def locate(self, message: str, name: str) -> str:
        import re

        before = self._before() if name == UNNAMED else None
        file, before = (name, "") if before is None else (self._file, before)
        lines, lines_before = self._text.split("\n"), before.count("\n")

        def move(place: re.Match[str]) -> str:
            line = int(place[1])
            moved = f"{file}:{line + lines_before}"
            if not place[2]:
                return moved
            column = int(place[2]) + (len(before.rpartition("\n")[2]) if line == 1 else 0)
            is_indented = 0 < line <= len(lines) and lines[line - 1].startswith(self._margin)
            return f"{moved}:{column + (len(self._margin) if is_indented else 0)}"

        if file != name:  # What the launcher refuses has only a line.
            message = re.sub(
                r"\bon line (\d+)(?= of `|: )", lambda at: f"at {file}:{int(at[1]) + lines_before}", message
            )
        return re.sub(re.escape(name) + r":(\d+)(?::(\d+))?", move, message)


class Origin:
    """Module.cpp reads `name`, `text` and `options`, and calls `locate` and `recipe`."""

    def __init__(self, name: bytes, text: bytes, options: dict[str, Any], literal: Literal | None = None) -> None:
        self.name, self.text, self.options, self._literal = name, text, options, literal
        self._folder = b""  # The working one, if it has been searched for imports.
        self._imports: dict[bytes, bytes] = {}

    def open(self) -> _native.Module:
        module = _native.Module(self)
        listed = module.imports()
        while listed:
            length, _, listed = listed.partition(b" ")
            path, listed = listed[: int(length)], listed[int(length) :]
            self._folder = os.getcwdb()
            self._imports[os.path.realpath(path)] = read(path)
        return module

    def locate(self, message: str) -> str:
        return self._literal.locate(message, self.name.decode(errors="replace")) if self._literal else message

    def recipe(self) -> tuple[object, ...]:
        options = self.options | {"include": [os.path.join(self._folder, each) for each in self.options["include"]]}
        return _reopen, (os.path.join(self._folder, self.name), self.text, options, self._literal, self._imports)


def _reopen(
    name: bytes, text: bytes, options: dict[str, Any], literal: Literal | None, imports: dict[bytes, bytes]
) -> _native.Module:
    origin = Origin(name, text, options, literal)
    module = origin.open()
    if changed := [path for path, found in origin._imports.items() if found != imports.get(path)]:
        raise ReadError(f"`{os.fsdecode(changed[0])}` has changed since `{os.fsdecode(name)}` was pickled")
    return module
