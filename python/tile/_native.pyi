from collections.abc import Callable
from typing import Any, final, overload

from ._origin import Origin
from ._records import Argument, Trial

version: str

class Module:
    @overload
    def __init__(self, origin: Origin, /) -> None: ...
    @overload
    def __init__(self, base: Module, options: dict[str, object], reword: Callable[[str], str], /) -> None: ...
    def entry_names(self) -> list[str]: ...
    def imports(self) -> bytes: ...
    @property
    def origin(self) -> Origin: ...

@final
class Entry:
    """A kernel or a func."""

    def __init__(self, module: Module, name: str, /) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def arguments(self) -> tuple[Argument, ...]: ...
    @property
    def _module(self) -> Module: ...
    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        """Launches it. Keywords name arguments or compile-time parameters.

        Gives the `out` tensors and a func's results, of which it allocates those that are left out: `None` if there
        are none, and a tuple if there are several.
        """

    def tune(self, /, *arguments: object, **keywords: object) -> list[Trial]:
        """Times what `@tune` lists, or else a func's best few schedules, and gives the trials, the fastest first."""

    def explain(self, /, *arguments: object, **keywords: object) -> str:
        """What `tilec explain` says of such a call. It launches nothing."""

    def bench(self, /, *arguments: object, **keywords: object) -> str:
        """What `tilec bench` says of such a call. It writes none of the arguments."""

    def _infer(
        self, examples: list[object], definitions: dict[str, object], index: int, /
    ) -> tuple[str, tuple[int, ...]]: ...
    def _emit(self, examples: list[object], definitions: dict[str, object], stage: str, /) -> str: ...
    def _compile(self, examples: list[object], place: tuple[int, int], /) -> None: ...
