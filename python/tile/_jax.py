"""Calls that JAX traces. XLA allocates the outputs, and calls back with its buffers and its stream."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy
from jax.custom_derivatives import SymbolicZero
from jax.experimental.buffer_callback import buffer_callback

from ._errors import ArgumentError
from ._frameworks import XLA_BUFFERS, jax_dtype
from ._native import Entry
from ._passes import Pair, as_tuple, may_have_pair


def _is_array(value: Any) -> bool:
    return isinstance(value, jax.Array)


def _split(arguments: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The arrays and the rest, each with `None` in the others' places."""
    arrays = [each if _is_array(each) else None for each in arguments]
    return arrays, [None if _is_array(each) else each for each in arguments]


def _join(arrays: Sequence[Any], rest: Sequence[Any]) -> list[Any]:
    return [other if array is None else array for array, other in zip(arrays, rest, strict=True)]


def _launch(entry: Entry, /, *given: Any, **definitions: object) -> Any:
    arguments: list[Any] = [*given, *[None] * (len(entry.arguments) - len(given))]
    examples = [(each.dtype, each.shape) if _is_array(each) else each for each in arguments]
    places = [place for place, each in enumerate(entry.arguments) if each.role == "out"]
    layouts = [entry._infer(examples, definitions, place) for place in places]
    arrays, rest = _split(arguments)

    def run(context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
        buffers = _join(inputs, rest)
        for place, output in zip(places, outputs, strict=True):
            buffers[place] = output
        XLA_BUFFERS.thread.context = context
        entry(*buffers, **definitions)

    shapes = [jax.ShapeDtypeStruct(shape, jax_dtype(dtype)) for dtype, shape in layouts]
    # A kernel without outputs is called for what it prints or asserts.
    outputs = buffer_callback(run, shapes, vmap_method="sequential", has_side_effect=not shapes)(*arrays)
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def _bind(entry: Entry, positional: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
    """The arguments before a func's results."""
    declared = entry.arguments
    if len(positional) > len(declared):
        raise ArgumentError(f"`{entry.name}` takes {len(declared)} arguments, but was given {len(positional)}")
    arguments = []
    for place, (name, role, _, is_result) in enumerate(declared):
        if place < len(positional) and name in keywords:
            raise ArgumentError(f"argument `{name}` was given twice")
        value = positional[place] if place < len(positional) else keywords.get(name)
        if role == "inout" or (role == "out" and value is not None):
            raise ArgumentError(f"argument `{name}` is written, but JAX's arrays are read-only")
        if role == "scalar" and _is_array(value):
            raise ArgumentError(
                f"argument `{name}` must be a number, but is one of JAX's arrays; "
                "list it in `static_argnames`, or declare it as a tensor of no axes"
            )
        if role == "in" and value is not None and not _is_array(value):
            if not isinstance(value, numpy.ndarray):
                raise ArgumentError(f"argument `{name}` must be one of JAX's arrays, not `{type(value).__name__}`")
            value = jax.numpy.asarray(value)
        if not is_result:
            arguments.append(value)
    return arguments


def trace(entry: Entry, positional: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    names = [each.name for each in entry.arguments]
    definitions = {name: value for name, value in keywords.items() if name not in names}
    arrays, rest = _split(_bind(entry, positional, keywords))

    def pair_for(wanted: tuple[str, ...]) -> Pair:
        if not may_have_pair(entry):
            raise NotImplementedError(
                f"`{entry.name}` has no derivative; give it one with `jax.custom_vjp`, "
                "or pass its arguments through `jax.lax.stop_gradient`"
            )
        known = vars(entry).setdefault("_jax_pairs", {})
        if (key := (repr(sorted(definitions.items())), wanted)) not in known:
            known[key] = Pair(entry, definitions, wanted, False, lambda each: functools.partial(_launch, each))
        return known[key]

    @jax.custom_vjp
    def call(*arrays: Any) -> Any:
        return _launch(entry, *_join(arrays, rest), **definitions)

    def forward(*primals: Any) -> Any:
        arrays = [each and each.value for each in primals]
        wanted = tuple(
            name
            for name, each in zip(names, primals, strict=False)
            if each and each.perturbed and jax.numpy.issubdtype(each.value.dtype, jax.numpy.floating)
        )
        pair = pair_for(wanted)
        outputs = as_tuple(pair.forward(*_join(arrays, rest)))
        results = outputs[: pair.results] if pair.results > 1 else outputs[0]
        return results, jax.tree_util.Partial(functools.partial(backward, pair), arrays, outputs)

    def backward(pair: Pair, arrays: Sequence[Any], outputs: Sequence[Any], given: Any) -> tuple[Any, ...]:
        seeds = [as_tuple(given)[place] for place in pair.seeded]
        seeds = [None if isinstance(each, SymbolicZero) else each for each in seeds]
        found = pair.gradients(_join(arrays, rest), outputs, seeds, jax.numpy.zeros_like)
        by_place = dict(zip(pair.places, found, strict=True))
        return tuple(None if each is None else by_place.get(place) for place, each in enumerate(arrays))

    call.defvjp(forward, lambda resume, given: resume(given), symbolic_zeros=True)
    return call(*arrays)
