"""Runs an example on arguments laid out in memory in a given way, and compares with NumPy in float64."""

import argparse
import functools
import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from layouts import dense

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools" / "bench"), str(ROOT / "test" / "conformance")]
import libtile  # noqa: E402
from case import bf16  # noqa: E402

SKIPPED = 77  # ctest's exit status for a test that cannot run here.
STORAGE = {
    "bf16": np.uint16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
    "i64": np.int64,
}
options = argparse.Namespace()
scratch = tempfile.TemporaryDirectory()
random = np.random.default_rng(0)


def encode(values, kind):
    """An integer type's lowest value stands for NaN."""
    if kind.startswith("i"):
        values = np.nan_to_num(values, nan=np.iinfo(STORAGE[kind]).min)
    if kind == "bf16":
        return (bf16(values).view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(values).astype(STORAGE[kind])


def decode(stored):
    if stored.dtype.kind == "i":
        return np.where(stored == np.iinfo(stored.dtype).min, np.nan, stored)
    if stored.dtype == np.uint16:
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


class Placed:
    """A tensor on the device. Whatever it was not given, and all around it, is NaN."""

    def __init__(self, device, kind, layout, shape, filled):
        """`filled` is the values, True for random ones, or False."""

        def new(extents):
            self.memory = np.array(encode(np.full(extents, np.nan), kind))
            return self.memory

        self.view = layout(new, shape) if shape else new(shape)
        if filled is not False:
            self.view[...] = encode(random.standard_normal(shape) if filled is True else filled, kind)
        self.values = decode(self.view)
        self.buffer = libtile.Buffer(device, self.memory.tobytes())
        offset = self.view.ctypes.data - self.memory.ctypes.data
        strides = [stride // self.view.itemsize for stride in self.view.strides]
        self.tensor = libtile.Tensor(self.buffer.address + offset, kind, shape, strides)

    def download(self):
        """The tensor's values, and whether all around it is still NaN."""
        self.memory.reshape(-1)[:] = np.frombuffer(self.buffer.read(), self.memory.dtype)
        values = decode(self.view)
        self.view[...] = encode(np.full(self.view.shape, np.nan), self.tensor.type)
        return values, bool(np.isnan(decode(self.memory)).all())


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def logsumexp(x):
    top = x.max(-1)
    return np.log(np.exp(x - top[..., None]).sum(-1)) + top


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / np.sqrt(2))) / 2


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def attention(q, k, v, CAUSAL=False, **_):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(*scores.shape[-2:], dtype=bool) | (not CAUSAL), scores, -np.inf)) @ v


# For each example: its arguments' shapes from a tuple of sizes, and its reference.
EXAMPLES = {
    "vector_add": (lambda n: [(n,)] * 3, lambda x, y, **_: x + y),
    "softmax": (lambda m, n: [(m, n)] * 2, lambda x, **_: softmax(x)),
    "matmul": (lambda m, n, k: [(m, k), (k, n), (m, n)], lambda a, b, **_: a @ b),
    "attn": (lambda b, h, s, keys, d: [(b, h, s, d), (b, h, keys, d), (b, h, keys, d), (b, h, s, d)], attention),
}
# Of each error, relative to |expected| + the root mean square of its row: half a unit in the last place for one
# rounding, and five units for attention, which also rounds its weights.
TOLERANCE = {"bf16": 2.0**-8, "f16": 2.0**-11, "f32": 2.0**-18}
ATTENTION_FACTOR = 5


@functools.cache
def compiled(example, **definitions):
    """The path of the example's module."""
    flags = [f"-D{name}={value}" for name, value in definitions.items()]
    path = Path(scratch.name, "".join([example, *flags, ".ptx"]))
    source = ROOT / "examples" / f"{example}.tile"
    subprocess.run([options.build / "bin" / "tilec", source, "-o", path, "--arch", options.arch, *flags], check=True)
    return path


@functools.cache
def open_entry(source, name=None, **definitions):
    return libtile.Entry(options.device.library, source, definitions, name=name, arch=options.arch)


class ExampleTest(unittest.TestCase):
    def check(self, example, sizes, layouts=dense, kind="bf16", ahead=False, in_place=False, device=None, **defined):
        """`layouts` is one for every argument, or a list. `ahead` runs a .ptx, and `in_place` overwrites the first."""
        device = device or options.device
        shapes_of, reference = EXAMPLES[example]
        shapes = shapes_of(*sizes)
        layouts = layouts if isinstance(layouts, list) else [layouts] * len(shapes)
        names = [layout.__name__ for layout in layouts]
        with self.subTest(example, sizes=sizes, layouts=names, kind=kind, ahead=ahead, in_place=in_place, **defined):
            if ahead:
                fixed = {"attn": {"D": sizes[-1]}, "softmax": {"N": sizes[-1]}}.get(example, {})
                entry = open_entry(compiled(example, T=kind, **fixed, **defined))
            else:
                entry = open_entry(ROOT / "examples" / f"{example}.tile", **defined)
            inputs = [Placed(device, kind, *each, True) for each in zip(layouts[:-1], shapes[:-1], strict=True)]
            output = inputs[0] if in_place else Placed(device, kind, layouts[-1], shapes[-1], False)
            entry(device, 0, *(each.tensor for each in [*inputs, output]))

            expected = reference(*(each.values for each in inputs), **defined)
            self.compare(output, expected, TOLERANCE[kind] * (ATTENTION_FACTOR if example == "attn" else 1))

    def compare(self, output, expected, tolerance=0.0):
        """An infinity or a NaN must be just where it is expected."""
        result, untouched = output.download()
        self.assertTrue(untouched, "memory around the result was written")
        self.assertEqual(result.shape, np.shape(expected))
        result, expected = np.atleast_1d(result, expected)
        special = ~np.isfinite(expected)
        np.testing.assert_array_equal(result[special], expected[special])
        result, expected = np.where(special, 0, result), np.where(special, 0, expected)
        if expected.size:
            scale = abs(expected) + np.sqrt(np.mean(expected**2, axis=-1, keepdims=True)) + 1e-30
            errors = np.nan_to_num(abs(result - expected) / scale, nan=np.inf, posinf=np.inf)
            at = np.unravel_index(errors.argmax(), errors.shape)
            place = f"{(errors > tolerance).sum()} are wrong; {list(map(int, at))} is {result[at]}"
            self.assertLessEqual(errors[at], tolerance, f"{place}, not {expected[at]}")


def place(kind, contents, layout=dense):
    """A tensor that holds an array; or, given a shape, random values."""
    if isinstance(contents, tuple):
        return Placed(options.device, kind, layout, contents, True)
    return Placed(options.device, kind, layout, np.shape(contents), contents)


def blank(kind, shape, layout=dense):
    return Placed(options.device, kind, layout, shape, False)


def entry_of(source, name=None, **definitions):
    """An entry of the example of that name, or of a text. An entry stands for itself."""
    if isinstance(source, libtile.Entry):
        return source
    return open_entry(ROOT / "examples" / f"{source}.tile" if source.isidentifier() else source, name, **definitions)


def values_of(arguments):
    return [each.tensor if isinstance(each, Placed) else each for each in arguments]


def launch(source, *arguments, name=None, **definitions):
    """Runs a kernel, and returns the device's counters."""
    entry_of(source, name, **definitions)(options.device, 0, *values_of(arguments))
    return options.device.counters()


def call(source, *arguments, name=None, device=None, **definitions):
    """Runs a func, and returns a list of its results."""
    entry, values, device = entry_of(source, name, **definitions), values_of(arguments), device or options.device
    results = [Placed(device, kind, dense, tuple(shape), False) for kind, shape in entry.results(*values).values()]
    entry(device, 0, *values, *values_of(results))
    return results


def main():
    parser = argparse.ArgumentParser(epilog="Other words go to unittest, such as -k NAME.")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="sim")
    parser.add_argument("--arch", default="sm_90a")
    parser.add_argument("--ptxas", default="ptxas")
    _, rest = parser.parse_known_args(namespace=options)
    library = libtile.Library(options.build)
    if options.device == "cuda" and "simulator" in (why := libtile.Device(library, "auto").description):
        print(f"Skipped: `auto` is {why}")
        sys.exit(SKIPPED)
    options.name, options.device = options.device, libtile.Device(library, options.device)
    print(f"Running on {options.device.description}, as {options.arch}", flush=True)
    unittest.main(argv=[sys.argv[0], *rest], verbosity=2)
