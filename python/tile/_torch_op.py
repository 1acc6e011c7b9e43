"""Registers an entry as one of PyTorch's custom operators."""

import hashlib
import itertools
import uuid
from typing import TYPE_CHECKING, Any

from ._errors import ArgumentError, ProgramError
from ._layouts import order_of_result, strides_in
from ._native import Entry
from ._values import common_name

if TYPE_CHECKING:
    import torch


def _schema(entry: Entry) -> str:
    """Every argument is optional here, since it is the entry that knows its defaults."""
    kinds = {"scalar": "Scalar", "in": "Tensor", "inout": "Tensor(a{}!)"}
    inputs = [
        f"{kinds[each.role].format(index)}? {each.name}=None"
        for index, each in enumerate(entry.arguments)
        if each.role != "out"
    ]
    outputs = ["Tensor" for each in entry.arguments if each.role == "out"]
    results = "Tensor" if len(outputs) == 1 else f"({', '.join(outputs)})"
    return f"({', '.join(inputs)}) -> {results}"


def _digest(entry: Entry, definitions: dict[str, object]) -> str:
    try:
        meaning = entry._emit([], definitions, "signature")  # The signature, the definitions and the sources.
    except ProgramError:  # Only a call's tensors can complete it.
        meaning = uuid.uuid4().hex
    return hashlib.sha256(meaning.encode()).hexdigest()[:12]


def torch_op(entry: Entry, name: str | None = None, /, **definitions: object) -> "torch.library.CustomOpDef":
    """An operator that takes the entry's scalars, read-only and `inout` tensors, and returns its `out` tensors.

    `name` is as "namespace::name". `definitions` fix compile-time parameters. A func's gradient is derived, and the
    result's `register_autograd` gives any entry another.
    """
    import torch
    import torch._inductor.config

    from ._shapes import Shapes, strided_example
    from ._torch_autograd import guard_operator
    from ._torch_gradients import Gradients
    from ._torch_operator import Operator, is_taken
    from ._torch_tensors import may_overlap

    if not isinstance(entry, Entry):
        raise ArgumentError(f"`torch_op` takes an entry, such as `tile.load(path).name`, not `{type(entry).__name__}`")
    if name is not None and name.count("::") != 1:
        raise ArgumentError(f"an operator's name is as `namespace::name`, not `{name}`")
    declared = entry.arguments
    if clash := definitions.keys() & {each.name for each in declared}:
        raise ArgumentError(f"`{min(clash)}` is an argument, not a compile-time parameter; pass it to the operator")
    if not any(each.role in ("in", "inout") for each in declared):
        raise ArgumentError(f"`{entry.name}` reads no tensor, so PyTorch could not choose its device")
    inputs = [index for index, each in enumerate(declared) if each.role != "out"]
    pairs = [(a, b) for a in inputs for b in inputs if (declared[a].role, declared[b].role) == ("in", "inout")]
    shapes, digest = Shapes(entry, definitions), _digest(entry, definitions)
    names = (f"tile::{entry.name}_{digest}{f'_{copy}' if copy else ''}" for copy in itertools.count())
    name = name or next(each for each in names if not is_taken(each))

    def run(*given: object) -> Any:
        arguments = operator.spread(given)
        # `torch.compile` may or may not hand an `inout` argument a copy, so the others must never see its writes.
        for read, changed in pairs:
            if may_overlap(arguments[read], arguments[changed]):
                arguments[read] = arguments[read].clone()
        return entry(*arguments, **definitions)

    def trace(*given: object) -> Any:
        # PyTorch's caches on disk know an operator only by its name, but this table is part of their keys.
        torch._inductor.config.unsafe_marked_cacheable_functions[name] = digest
        like, *others = (each for each in given if isinstance(each, torch.Tensor))
        # One meta tensor among real ones brings a call here.
        if other := next((each.device for each in others if each.device != like.device), None):
            raise ArgumentError(f"`{entry.name}` has tensors on `{like.device}` and `{other}`; move them to one device")
        follows = [strided_example(each) for each in (like, *others)]

        def allocate(is_result: bool, dtype: str, shape: Any) -> torch.Tensor:
            strides = strides_in(order_of_result(len(shape), follows if is_result else ()), shape, torch.sym_max)
            return like.new_empty_strided(shape, strides, dtype=getattr(torch, common_name(dtype)))

        kinds = (each.is_result for each in declared if each.role == "out")
        layouts = zip(kinds, shapes.of_outputs(operator.spread(given)), strict=True)
        outputs = tuple(allocate(is_result, *layout) for is_result, layout in layouts)
        return outputs[0] if len(outputs) == 1 else outputs or None

    operator = Operator(name, _schema(entry), run, entry, definitions)
    operator.register_fake(trace)
    # The entry deals with lazily negated views. PyTorch's fallback fails on one that is written.
    operator._lib.impl(operator._name, torch.library.fallthrough_kernel, "Negative")
    guard_operator(operator, Gradients(entry, definitions, torch_op), [declared[index].name for index in inputs])
    return operator
