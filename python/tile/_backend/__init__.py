"""The backend for `torch.compile`.

`tracing` turns Dynamo's graph into steps, which are ATen's operations where `table` has a rule for them, after
`composites`. `grouping` gathers those into funcs, `writing` gives each its source, and `assembly` makes a graph that
calls them. Autograd runs that graph as it would any code, so `passes` gives it each func's derived gradient, and what
is left to PyTorch keeps its own.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import torch

from .._errors import ArgumentError
from .._module import complete
from .assembly import Assembly
from .passes import Func

if TYPE_CHECKING:
    from .._module import Options


class Backend:
    """A `backend` for `torch.compile` that can say what it did. It takes the options of `tile.compile`.

    With `dry_run`, it writes the funcs, but PyTorch runs the model.
    """

    def __init__(self, *, dry_run: bool = False, **options: "Unpack[Options]") -> None:
        complete(options)
        self._dry_run, self._options = dry_run, options
        self._funcs: list[Func] = []
        self._left: list[str] = []

    def __call__(self, graph: torch.fx.GraphModule, examples: Sequence[object]) -> Callable[..., Any]:
        assembly = Assembly(graph, examples, self._options, runs=not self._dry_run)
        self._funcs += assembly.funcs
        self._left += assembly.left
        return (graph if self._dry_run else assembly.module).forward

    @property
    def source(self) -> str:
        """The funcs that it has written. Layers that are alike share one."""
        return "\n".join(dict.fromkeys(func.text.source for func in self._funcs))

    @property
    def left(self) -> list[str]:
        """Each operation that it has left to PyTorch, with its line and the reason."""
        return list(dict.fromkeys(self._left))

    def explain(self) -> str:
        """What `tilec explain` says of each func, or of both its passes, for the sizes that it was traced with."""
        funcs = {(func.text.source, func.text.wanted): func for func in self._funcs}
        return "\n".join(func.explain() for func in funcs.values())


def compile_graph(
    graph: torch.fx.GraphModule,
    examples: Sequence[object],
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """What `backend="tile"` names."""
    if mode is not None:
        raise ArgumentError(f"Tile's backend has no mode {mode!r}; for a CUDA graph, use `torch.cuda.graph`")
    return Backend(**options or {})(graph, examples)
