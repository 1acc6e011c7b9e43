"""Runs one kernel on the interpreter and on a device, and compares all of their memory."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import elements
import numpy as np
from generate import generate
from operations import HELPERS

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools" / "bench"), str(ROOT / "test" / "examples")]
import layouts  # noqa: E402
import libtile  # noqa: E402


class Fault(Exception):
    pass


def source_of(kernel):
    text = kernel.source()
    return HELPERS * ("either" in text or "compose" in text) + text


def lay_out(argument, random):
    """The argument's memory, and its view of that. All around the view is NaN, -1 or true."""
    made = []

    def new(shape):
        made.append(np.empty(shape, elements.storage(argument.type)))
        made[0].reshape(-1).view(np.uint8)[:] = 1 if argument.type == "bool" else 0xFF
        return made[0]

    view = getattr(layouts, argument.layout)(new, argument.shape)
    view[...] = elements.sample(random, argument.type, view.size, argument.wild).reshape(view.shape)
    return made[0], view


def launch(entry, device, kernel, placed):
    """The memory of each argument afterwards."""
    buffers = [libtile.Buffer(device, memory.tobytes()) for memory, _ in placed]
    tensors = []
    for argument, buffer, (memory, view) in zip(kernel.arguments, buffers, placed, strict=True):
        address = buffer.address + view.ctypes.data - memory.ctypes.data
        tensors.append(libtile.Tensor(address, argument.type, view.shape, [s // view.itemsize for s in view.strides]))
    entry(device, 0, kernel.n, *tensors)
    return [
        elements.decode(np.frombuffer(buffer.read(), memory.dtype).reshape(memory.shape), argument.type)
        for argument, buffer, (memory, _) in zip(kernel.arguments, buffers, placed, strict=True)
    ]


def check(argument, result, expected):
    same = (result == expected) | ((result != result) & (expected != expected))
    if argument.tolerance:
        same |= np.isclose(result, expected, rtol=argument.tolerance, atol=argument.tolerance)
    if not same.all():
        at = tuple(map(int, np.argwhere(~same)[0]))
        count = f"{(~same).sum()} of {same.size} elements in the memory of {argument} differ"
        raise Fault(f"{count}: {list(at)} is {result[at]}, and {expected[at]} on the interpreter")


def assemble(ptxas, module, arch):
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(module)
        file.flush()
        done = subprocess.run([ptxas, f"-arch={arch}", file.name, "-o", os.devnull], capture_output=True, text=True)
    if done.returncode:
        raise Fault(f"ptxas: {done.stdout}{done.stderr}")


class Comparer:
    def __init__(self, options):
        self.options, self.library = options, libtile.Library(options.build)
        self.interpreter = libtile.Device(self.library, "interp")

    def __call__(self, seed, arch):
        """What the seed's program reached. Raises if it finds a fault."""
        kernel, random = generate(seed), np.random.default_rng(seed)
        os.environ["TILE_SIM_SEED"] = str(seed % 7)
        device = libtile.Device(self.library, self.options.device)
        entry = libtile.Entry(self.library, source_of(kernel), {}, arch=arch, precise=kernel.precise, quiet=True)
        placed = [lay_out(argument, random) for argument in kernel.arguments]
        expected = launch(entry, self.interpreter, kernel, placed)
        if kernel.tidy:  # Only then is the variant that `emit` shows the one that runs.
            names = re.findall(r"\b(?:sm|tile|scf)\.\w+", entry.emit("scheduled"))
            kernel.reached |= {(arch, name) for name in names}
        if self.options.ptxas:
            module = entry.emit("ptx")
            assemble(self.options.ptxas, module, arch)
            entry = libtile.Entry(self.library, module, {})
        for each in zip(kernel.arguments, launch(entry, device, kernel, placed), expected, strict=True):
            check(*each)
        return kernel.reached | {("simulator", name) for name, count in device.counters().items() if count}
