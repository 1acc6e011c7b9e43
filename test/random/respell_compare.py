"""Checks that both spellings of a kernel agree with NumPy, and that they fetch their operands alike.

`tilec explain` says how each operand is read, on any target. The simulator counts only TMA's copies, which
confirms it for the code that ran: those of the loop are what a full launch makes beyond a launch of one trip.
"""

import json
import os
import subprocess
import tempfile

import elements
import numpy as np
from compare import Entry, Fault, libtile
from respell import Respelled, described

ONE_TRIP = 8  # A length within any block.
SPARE = 24  # How far operands reach past a length that is given apart from their shapes.
WAYS = ["threads", "cp.async", "TMA"]  # From worst to best.


def way_of(access):
    return next((way for way in WAYS[1:] if way in access["by"]), WAYS[0])


class RespellingComparer:
    def __init__(self, options):
        self.options, self.library = options, libtile.Library(options.build)

    def ways(self, kernel, spelling, arch):
        """The worst way in which each of the loop's operands is read."""
        with tempfile.NamedTemporaryFile("w", suffix=".tile") as file:
            file.write(kernel.write(spelling)[0])
            file.flush()
            command = [self.options.build / "bin" / "tilec", "explain", file.name, "--json", "--no-ptxas"]
            done = subprocess.run([*command, "--arch", arch], capture_output=True, text=True)
        if done.returncode:
            raise Fault(f"`tilec explain` ended with status {done.returncode}: {done.stderr}")
        accesses = json.loads(done.stdout)["entries"][0]["kernels"][0]["accesses"]
        return {
            name: min((way_of(each) for each in accesses if each["tensor"] == name), key=WAYS.index)
            for name in kernel.problem.OPERANDS
        }

    def launch(self, kernel, spelling, entry, length):
        """Checks the result, and gives the number of bulk copies."""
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
        return device.counters().get("bulk_copies", 0)

    def copies(self, kernel, spelling, arch):
        """Checks the results, and gives the number of bulk copies in the loop's later trips."""
        try:
            entry = Entry(self.library, kernel.write(spelling)[0], arch=arch.encode())
            full, short = (self.launch(kernel, spelling, entry, n) for n in (kernel.problem.length, ONE_TRIP))
        except libtile.TileError as error:
            raise Fault(str(error)) from error
        return full - short

    def __call__(self, seed, arch):
        """What the seed's kernel reached. Raises if it finds a fault."""
        kernel = Respelled(seed)
        os.environ["TILE_SIM_SEED"] = str(seed % 7)
        plain_ways, plain_copies = self.ways(kernel, {}, arch), self.copies(kernel, {}, arch)
        if set(plain_ways.values()) == {"threads"}:
            raise Fault("the plain kernel has no asynchronous copies")

        def check_ways(spelling):
            for name, way in self.ways(kernel, spelling, arch).items():
                if WAYS.index(way) < WAYS.index(plain_ways[name]):
                    raise Fault(f"`{name}` is read by {way}, and by {plain_ways[name]} in the plain kernel")

        def check_copies(spelling):
            if (copies := self.copies(kernel, spelling, arch)) < plain_copies:
                raise Fault(f"the loop makes {copies} bulk copies, and {plain_copies} in the plain kernel")

        # Values come first, so that a slow kernel does not hide a wrong one.
        copies = require(lambda spelling: self.copies(kernel, spelling, arch), kernel.spelling)
        require(check_ways, kernel.spelling)
        if copies < plain_copies:
            require(check_copies, kernel.spelling)
        reached = kernel.problem.reached | kernel.write(kernel.spelling)[1].reached
        if plain_copies:
            reached.add(("simulator", "bulk_copies"))
        return reached | {(arch, way) for way in plain_ways.values()}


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
