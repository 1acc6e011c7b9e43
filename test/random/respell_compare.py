"""Checks that both spellings of a kernel agree with NumPy, and that they fetch their operands alike.

`tilec explain` says how each operand is read. The simulator counts the bytes of asynchronous copies, which confirms
it for the code that ran: those of the loop are what a full launch copies beyond a launch of one iteration.
"""

import json
import os
import subprocess
import tempfile

import elements
import numpy as np
from compare import Entry, Fault, libtile
from respell import Respelled, described

ONE_ITERATION = 8  # A length within any block.
SPARE = 24  # How far operands reach past a length that is given apart from their shapes.
ENGINES = ["threads", "cp.async", "TMA"]  # From worst to best.


def engine_of(access):
    return next((engine for engine in ENGINES[1:] if engine in access["by"]), ENGINES[0])


class RespellingComparer:
    def __init__(self, options):
        self.options, self.library = options, libtile.Library(options.build)

    def engines(self, kernel, spelling, arch):
        """The slowest engine that reads each of the loop's operands."""
        with tempfile.NamedTemporaryFile("w", suffix=".tile") as file:
            file.write(kernel.write(spelling)[0])
            file.flush()
            command = [self.options.build / "bin" / "tilec", "explain", file.name, "--json", "--no-ptxas"]
            done = subprocess.run([*command, "--arch", arch], capture_output=True, text=True)
        if done.returncode:
            raise Fault(f"`tilec explain` ended with status {done.returncode}: {done.stderr}")
        accesses = json.loads(done.stdout)["entries"][0]["kernels"][0]["accesses"]
        return {
            name: min((engine_of(each) for each in accesses if each["tensor"] == name), key=ENGINES.index)
            for name in kernel.problem.OPERANDS
        }

    def launch(self, kernel, spelling, entry, length):
        """Checks the result, and gives the bytes that were copied asynchronously."""
        problem, types = kernel.problem, kernel.write(spelling)[1].arguments
        is_given = spelling.get("length", "").endswith(("argument", "element"))
        extent = length + SPARE * (is_given and problem.stops_at_length(spelling))
        inputs = problem.inputs(np.random.default_rng(kernel.seed), extent)
        expected, allowed = problem.expected(length, **{n: elements.decode(x, problem.type) for n, x in inputs.items()})
        inputs["result"] = elements.encode(np.full(expected.shape, np.nan), problem.type)
        device = libtile.Device(self.library, self.options.device)
        arguments, buffers = {"n": length, "scale": problem.scale}, {}
        for name in types.keys() - arguments.keys():
            if name in inputs:
                kind, array = problem.type, inputs[name]
            else:
                kind = types[name][:3]
                array = np.array([length if name == "lengths" else problem.scale], elements.storage(kind))
            buffers[name] = libtile.Buffer(device, array.tobytes())
            strides = [stride // array.itemsize for stride in array.strides]
            arguments[name] = libtile.Tensor(buffers[name].address, kind, array.shape, strides)
        entry(device, 0, *(arguments[name] for name in types))
        stored = np.frombuffer(buffers["result"].read(), elements.storage(problem.type))
        result = elements.decode(stored, problem.type).reshape(expected.shape)
        if (wrong := ~(abs(result - expected) <= allowed)).any():
            at = tuple(map(int, np.argwhere(wrong)[0]))
            count = f"at a length of {length}, {wrong.sum()} of {wrong.size} elements differ"
            raise Fault(f"{count}: {list(at)} is {result[at]}, and {expected[at]} in NumPy")
        return device.counters().get("async_load_bytes", 0)

    def copies(self, kernel, spelling, arch):
        """Checks the results, and gives the bytes that the loop's later iterations copy."""
        try:
            entry = Entry(self.library, kernel.write(spelling)[0], arch=arch.encode())
            full, short = (self.launch(kernel, spelling, entry, n) for n in (kernel.problem.length, ONE_ITERATION))
        except libtile.TileError as error:
            raise Fault(str(error)) from error
        return full - short

    def __call__(self, seed, arch):
        """What the seed's kernel reached. Raises if it finds a fault."""
        kernel = Respelled(seed)
        os.environ["TILE_SIM_SEED"] = str(seed % 7)
        plain_engines, plain_copies = self.engines(kernel, {}, arch), self.copies(kernel, {}, arch)
        if set(plain_engines.values()) == {"threads"}:
            raise Fault("the plain kernel has no asynchronous copies")

        def check_engines(spelling):
            for name, engine in self.engines(kernel, spelling, arch).items():
                if ENGINES.index(engine) < ENGINES.index(plain_engines[name]):
                    raise Fault(f"`{name}` is read by {engine}, and by {plain_engines[name]} in the plain kernel")

        def check_copies(spelling):
            if (copies := self.copies(kernel, spelling, arch)) < plain_copies:
                raise Fault(f"the loop copies {copies} bytes ahead, and {plain_copies} in the plain kernel")

        # Values come first, so that a slow kernel does not hide a wrong one.
        copies = require(lambda spelling: self.copies(kernel, spelling, arch), kernel.spelling)
        require(check_engines, kernel.spelling)
        if copies < plain_copies:
            require(check_copies, kernel.spelling)
        reached = kernel.problem.reached | kernel.write(kernel.spelling)[1].reached
        if plain_copies:
            reached.add(("simulator", "async_load_bytes"))
        return reached | {(arch, engine) for engine in plain_engines.values()}


def require(check, spelling):
    """What `check` gives for `spelling`. If it raises, so does this, naming the respellings that it takes."""
    try:
        return check(spelling)
    except Fault as fault:
        found = fault
    for group in list(spelling):
        fewer = {other: option for other, option in spelling.items() if other != group}
        try:
            check(fewer)
        except Fault as fault:
            spelling, found = fewer, fault
    raise Fault(f"[{described(spelling)}] {found}")
