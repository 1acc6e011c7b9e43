"""Calls the entries of a func to differentiate on NumPy arrays."""

from dataclasses import dataclass

import elements
import numpy as np
from compare import layouts, libtile
from gradient_func import TYPES


@dataclass
class Array:
    values: np.ndarray  # Floats are float64, and are rounded to `type` when they are passed.
    type: str
    layout: str = "dense"


def sample(program, arguments, types, random):
    """An array for each argument, which its type holds exactly."""
    arrays = []
    for argument in arguments:
        kind = dict(zip("TUW", TYPES[types], strict=True)).get(argument.type, argument.type)
        shape = tuple(map(int, argument.shape))
        if argument.name in program.fixed:
            values = program.fixed[argument.name]
        elif kind == "bool":
            values = np.asarray(random.random(shape) < 0.6)
        elif kind == "i32":
            extent, distinct = program.ranges[argument.name]
            values = random.permutation(extent)[: shape[0]] if distinct else random.integers(extent, size=shape)
        else:
            values = elements.decode(np.asarray(elements.encode(random.standard_normal(shape), kind)), kind)
        if argument.name in program.unread:
            values = np.array(values)
            values[program.unread[argument.name]] = np.nan
        arrays.append(Array(np.asarray(values), kind, argument.layout))
    return arrays


def widened(arrays):
    return [Array(each.values, "f64" if each.type in elements.FLOATS else each.type) for each in arrays]


def place(device, array):
    """A buffer that holds `array` among NaNs, and a view of it."""
    memories = []

    def new(shape):
        memories.append(np.empty(shape, elements.storage(array.type)))
        memories[0].reshape(-1).view(np.uint8)[:] = 1 if array.type == "bool" else 0xFF
        return memories[0]

    view = getattr(layouts, array.layout if array.values.size else "dense")(new, array.values.shape)
    view[...] = elements.encode(array.values, array.type) if array.type in elements.FLOATS else array.values
    buffer = libtile.Buffer(device, memories[0].tobytes())
    address = buffer.address + view.ctypes.data - memories[0].ctypes.data
    return buffer, libtile.Tensor(address, array.type, view.shape, [each // view.itemsize for each in view.strides])


def call(entry, device, n, arrays):
    """The entry's results."""
    given = [place(device, array) for array in arrays]
    tensors = [tensor for _, tensor in given]
    declared = entry.results(n, *tensors).values()
    made = [
        place(device, Array(np.full(shape, np.nan if kind in elements.FLOATS else 1), kind)) for kind, shape in declared
    ]
    entry(device, 0, n, *tensors, *(tensor for _, tensor in made))
    return [
        Array(elements.decode(np.frombuffer(buffer.read(), elements.storage(kind)), kind).reshape(shape), kind)
        for (buffer, _), (kind, shape) in zip(made, declared, strict=True)
    ]
