"""Runs a func, on the device that the command line names."""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

NAMES = {"float16": "f16", "float32": "f32", "float64": "f64", "int64": "int", "bool": "bool"}
NAMES |= {f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32)} | {"uint64": "u64"}


def launch(folder, source, flags, arguments):
    Path(folder, "f.tile").write_text(textwrap.dedent(source))
    words = ["tilec", "run", "f.tile", "--entry", "f", "--device", sys.argv[1], *flags]
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            np.save(Path(folder, name), value)
            value = f"{name}.npy"
        words.append(f"{name}={value}")
    return subprocess.run(words, cwd=folder, capture_output=True, text=True)


def check(source, wanted, flags=(), **arguments):
    """The func `f` of `source` must give the results in `wanted`."""
    names = ["result"] if len(wanted) == 1 else [f"result{i}" for i in range(len(wanted))]
    with tempfile.TemporaryDirectory() as folder:
        saves = [word for name in names for word in ("--save", f"{name}={name}.npy")]
        done = launch(folder, source, [*flags, *saves], arguments)
        assert done.returncode == 0, f"{source}\n{done.stderr}"
        for name, want in zip(names, map(np.asarray, wanted), strict=True):
            got = np.load(Path(folder, f"{name}.npy"))
            assert got.shape == want.shape, f"{source}\n{name} is {got.shape}, not {want.shape}"
            tolerance = 1e-5 if got.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=f"{source}\n{name}")


def formulas(declared, rows, items="", flags=(), **arguments):
    """Each row is a result's type, its formula, and its value."""
    types, bodies, wanted = zip(*rows, strict=True)
    source = f"{textwrap.dedent(items)}\nfunc f({declared}) -> ({', '.join(types)}):\n    return {', '.join(bodies)}\n"
    check(source, wanted, flags, **arguments)


def refused(source, message, **arguments):
    with tempfile.TemporaryDirectory() as folder:
        done = launch(folder, source, [], arguments)
    assert done.returncode == 1 and message in done.stderr, f"{source}\n{done.stderr}"


def agree(cases, items="", in_kernel=True, **arguments):
    """Each formula in `cases` has its value's shape and elements, in a func and also in a kernel.

    An argument is an array and its declared shape. The func learns the dimensions only at launch.
    """
    wanted = [np.asarray(want) for want in cases.values()]
    types = [f"{'f64' if want.dtype.kind == 'f' else NAMES[want.dtype.name]}{list(want.shape)}" for want in wanted]
    arrays = {name: array for name, (array, _) in arguments.items()}
    declared = ", ".join(f"{name}: {NAMES[array.dtype.name]}[{shape}]" for name, (array, shape) in arguments.items())
    formulas(declared, list(zip(types, cases, wanted, strict=True)), items, **arrays)
    if not in_kernel:
        return
    signature = [f"{name}_: {NAMES[array.dtype.name]}{list(array.shape)}" for name, array in arrays.items()]
    body = [f"{name} = {name}_[...]" for name in arrays]
    body += [
        f"{dimension} = {extent}"
        for array, shape in arguments.values()
        for dimension, extent in zip(shape.split(", "), array.shape, strict=False)
        if dimension.isalpha()
    ]
    for i, (text, kind, want) in enumerate(zip(cases, types, wanted, strict=True)):
        name = f"result{i}" if len(wanted) > 1 else "result"
        signature.append(f"{name}: out {kind}")
        body += [f"value = {text}", f"assert value.ndim == {want.ndim}", f"{name}[...] = value"]
        body += [f"assert value.shape[{axis}] == {extent}" for axis, extent in enumerate(want.shape)]
    source = f"{textwrap.dedent(items)}\n@grid(1)\nkernel f({', '.join(signature)}):\n    " + "\n    ".join(body)
    check(source, wanted, **{f"{name}_": array for name, array in arrays.items()})
