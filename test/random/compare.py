"""Runs one program on the interpreter and on a device, and compares all of their memory."""

import contextlib
import ctypes
import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import elements
import numpy as np
from func_effects import CALLEES
from generate import KINDS
from operations import HELPERS

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools" / "bench"), str(ROOT / "test" / "examples")]
import layouts  # noqa: E402
import libtile  # noqa: E402

LAST_SCHEDULE = 40  # Ranks wrap round, so any is valid.


class Fault(Exception):
    pass


def source_of(program):
    text = program.source()
    return "".join(f"{each}\n" for name, each in (HELPERS | CALLEES).items() if name in text) + text


class Entry(libtile.Entry):
    """The entry `random` of a text, compiled with any of `TileOptions`' fields, and without warnings."""

    def __init__(self, library, text, **fields):
        options, text = libtile.COptions(ctypes.sizeof(libtile.COptions), **fields), text.encode()
        self.library, self.name = library, b"random"
        self.module = library.create("tile_module_from_source", text, len(text), b"text.tile", ctypes.byref(options))
        self.handle = library.create("tile_module_entry", self.module, self.name, None, 0)


def lay_out(arguments, random):
    """By name, each argument's memory and its view of that. All around the views is NaN, -1 or true."""
    memories, views = {}, {}
    for argument in arguments:

        def new(shape, argument=argument):
            memory = memories[argument.name] = np.empty(shape, elements.storage(argument.type))
            memory.reshape(-1).view(np.uint8)[:] = 1 if argument.type == "bool" else 0xFF
            return memory

        if argument.layout == "same view":
            view = views[argument.shares.name]
        elif argument.layout == "interleaved":
            view = memories[argument.shares.name][..., 1::2]
        else:
            view = getattr(layouts, argument.layout)(new, tuple(map(int, argument.shape)))
        view[...] = elements.sample(random, argument.type, view.size, argument.wild).reshape(view.shape)
        views[argument.name] = view
    return memories, views


@contextlib.contextmanager
def printed():
    """Gives a list that afterwards holds the lines of standard output, sorted, since programs mix theirs.

    NaN and zero lose their signs, which `check` also ignores.
    """
    lines, saved = [], os.dup(1)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield lines
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)
        file.seek(0)
        lines += sorted(re.sub(r"-(nan|0)(?![.\w])", r"\1", line) for line in file)


def launch(entry, device, program, memories, views):
    """Each memory afterwards, and what was printed; or None if a doubtful assertion failed."""
    buffers = {name: libtile.Buffer(device, memory.tobytes()) for name, memory in memories.items()}
    tensors = []
    for argument in program.arguments:
        owner, view = (argument.shares or argument).name, views[argument.name]
        address = buffers[owner].address + view.ctypes.data - memories[owner].ctypes.data
        tensors.append(libtile.Tensor(address, argument.type, view.shape, [s // view.itemsize for s in view.strides]))
    try:
        with printed() as lines:
            entry(device, 0, program.n, *tensors)
            stored = {name: np.frombuffer(buffers[name].read(), each.dtype) for name, each in memories.items()}
    except libtile.TileError as error:
        doubtful = "doubtful|leaves axis" if ("guard", "doubtful") in program.reached else "doubtful"
        if re.search(f"assertion failed.*({doubtful})", str(error)):
            return None
        raise
    return {name: stored[name].reshape(memory.shape) for name, memory in memories.items()}, lines


def check(argument, result, expected):
    same = (result == expected) | ((result != result) & (expected != expected))
    if argument.tolerance:
        same |= np.isclose(result, expected, rtol=argument.tolerance, atol=argument.tolerance * argument.scale)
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
        program, random = KINDS[self.options.kind](seed), np.random.default_rng(seed)
        os.environ["TILE_SIM_SEED"] = str(seed % 7)
        device = libtile.Device(self.library, self.options.device)
        entry = self.open(program, arch, 0)
        placed = lay_out(program.arguments, random)
        expected = launch(entry, self.interpreter, program, *placed)
        apart = not any(argument.shares for argument in program.arguments)
        if self.options.kind == "kernel" and program.tidy and apart:  # Then `emit` shows the variant that runs.
            names = re.findall(r"\b(?:sm|tile|scf)\.\w+", entry.emit("scheduled"))
            program.reached |= {(arch, name) for name in names}
        for schedule in [0, *map(int, random.integers(1, LAST_SCHEDULE + 1, self.options.schedules - 1))]:
            try:
                forced = self.open(program, arch, schedule) if schedule else entry
                self.compare(forced, device, arch, program, placed, expected)
            except (Fault, libtile.TileError) as fault:
                raise Fault(f"{fault}{f', with --schedule {schedule}' if schedule else ''}") from None
        if not expected:
            return {("seen", "failed assertion"), *program.reached & {("guard", "doubtful")}}
        return program.reached | {("simulator", name) for name, count in device.counters().items() if count}

    def open(self, program, arch, schedule):
        hints, count = libtile.to_settings({"schedule": schedule} if schedule else {})
        options = dict(arch=arch.encode(), precise=program.precise, hints=hints, num_hints=count)
        return Entry(self.library, source_of(program), **options)

    def compare(self, entry, device, arch, program, placed, expected):
        if self.options.ptxas:
            module = entry.emit("ptx")
            assemble(self.options.ptxas, module, arch)
            entry = Entry(self.library, module)
        if not expected:  # On a GPU, a failed assertion would spoil the context.
            if self.options.device == "sim" and launch(entry, device, program, *placed):
                raise Fault("an assertion failed only on the interpreter")
            return
        if not (result := launch(entry, device, program, *placed)):
            raise Fault("an assertion failed, but not on the interpreter")
        for argument in program.arguments:
            if not argument.shares:
                check(
                    argument, *(elements.decode(each[0][argument.name], argument.type) for each in (result, expected))
                )
        for line, wanted in itertools.zip_longest(result[1], expected[1]):
            if line != wanted:
                raise Fault(f"it printed {line!r}, and {wanted!r} on the interpreter")
            program.reached.add(("seen", "printed lines"))
