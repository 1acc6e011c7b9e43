"""What an entry reports."""

from typing import Literal, NamedTuple


class Argument(NamedTuple):
    name: str
    role: Literal["scalar", "in", "out", "inout"]
    rank: int
    """It is -1 if the source says `T[..., N]`."""
    is_result: bool
    """A func returns it. Results come last, and have the role "out"."""


class Trial(NamedTuple):
    """One of the candidates that tuning tried. The defaults have no definitions and no hints."""

    definitions: dict[str, bool | int | float | str | None]
    hints: dict[str, int]
    milliseconds: float | None
    skipped: str | None
    """Why it has no time."""
