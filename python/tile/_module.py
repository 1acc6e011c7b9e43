"""Opens a source file or a compiled module."""

from __future__ import annotations

import os
import sys

from . import _native
from ._errors import ArgumentError
from ._origin import UNNAMED, Literal, Origin, read

TYPE_CHECKING = False  # Importing `typing` would double the time that `import tile` takes.
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from typing import TypedDict, Unpack

    Path = str | os.PathLike[str]

    class Options(TypedDict, total=False):
        define: Mapping[str, object]
        hints: Mapping[str, int]
        include: Sequence[Path]
        arch: str | None
        precise: bool
        debug: bool
        grad: bool | int
        wrt: Sequence[str]
        deterministic: bool
        host: str


_DEFAULTS: Options = dict(define={}, hints={}, include=(), arch=None, precise=False, debug=False, host="sim")
_DEFAULTS |= dict(grad=False, wrt=(), deterministic=False)


def complete(options: Options) -> dict[str, object]:
    """Every option, in the form that the extension takes."""
    if unknown := options.keys() - _DEFAULTS.keys():
        raise ArgumentError(f"there is no option `{min(unknown)}`; there are {_list(_DEFAULTS)}")
    options = _DEFAULTS | options
    host, include, grad = options["host"], options["include"], options["grad"]
    if not isinstance(host, str) or (host != "interp" and host.partition(":")[0] != "sim"):
        raise ArgumentError(f"`host` is {host!r}, not 'sim', 'sim:ARCH' or 'interp'; tensors choose their own GPU")
    if isinstance(include, str | os.PathLike):
        raise ArgumentError("`include` must be a list of folders")
    if isinstance(options["wrt"], str):
        raise ArgumentError("`wrt` must be a list of names")
    if not isinstance(grad, int) or abs(grad) >= 2**31:
        raise ArgumentError(f"`grad` is {grad!r}, not `True`, `False` or a small number of times")
    return {
        **options,
        "define": dict(options["define"]),
        "hints": dict(options["hints"]),
        "include": [os.fsencode(folder) for folder in include],
        "precise": bool(options["precise"]),
        "debug": bool(options["debug"]),
        "grad": int(grad),
        "wrt": list(options["wrt"]),
        "deterministic": bool(options["deterministic"]),
    }


class Module:
    """Its entries are its attributes, and its items. Iterating gives their names."""

    def __init__(self, origin: Origin) -> None:
        opened = origin.open()
        self.__name, self.__opened, self.__names = os.fsdecode(origin.name), opened, opened.entry_names()
        self.__entries: dict[str, _native.Entry] = {}

    def __getitem__(self, name: str) -> _native.Entry:
        if name not in self.__names:
            raise KeyError(name)
        if name not in self.__entries:
            self.__entries.setdefault(name, _native.Entry(self.__opened, name))
        return self.__entries[name]

    def __getattr__(self, name: str) -> _native.Entry:
        if name.startswith(("_Module__", "__")):
            raise AttributeError(name)
        if name not in self.__names:
            raise AttributeError(f"`{self.__name}` has no entry `{name}`; it has {_list(self) or 'none'}")
        setattr(self, name, self[name])
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__names)

    def __deepcopy__(self, memo: object) -> Module:
        return self

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"<tile.Module {self.__name!r}: {', '.join(self)}>"


def _list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def load(path: Path, **options: Unpack[Options]) -> Module:
    """Opens Tile source, or a `.ptx` module that `tilec` wrote. An entry is compiled when it is called.

    `define`, `hints`, `include`, `arch`, `precise`, `debug`, `grad`, `wrt` and `deterministic` are the options of
    `tilec`. `host` runs the calls whose tensors are in the host's memory: "sim" (the default), "sim:ARCH" or "interp".
    """
    name = os.fsencode(path)
    return Module(Origin(name, read(name), complete(options)))


def compile(source: str, name: str = UNNAMED, **options: Unpack[Options]) -> Module:
    """As `load`, from text, which may be indented.

    Messages call it `name`. Without one, they give its lines in the caller's file, if it is written there.
    """
    caller = sys._getframe(1)
    literal = Literal(source, caller.f_code.co_filename, caller.f_lineno)
    return Module(Origin(os.fsencode(name), literal.without_margin().encode(), complete(options), literal))
