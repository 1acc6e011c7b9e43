"""A kernel under construction: its grid, its hints, and the shapes of its tiles."""

import contextlib
import math

from program import Program

MAX_ELEMENTS = 1100
EXTENTS = [1, 2, 3, 4, 5, 7, 8, 12, 13, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128, 257, 1000]


class Kernel(Program):
    def __init__(self, seed):
        super().__init__(seed)
        self.in_loop, self.counters = False, ["p", "n"]
        self.grid = self.random.choice([[1], [1], [2], [2], [3], [5], [2, 2], [1, 2, 2]])
        self.programs = math.prod(self.grid)
        self.tidy = self.chance(0.4)
        self.extents = self.random.sample(EXTENTS, 3)
        self.precise = self.chance(0.15)
        self.hints = {}
        for name, values in (("warps", [1, 2, 4, 8, 16]), ("stages", [1, 2, 3, 5]), ("cluster", [2, 3, 8])):
            if self.chance(0.25 if name != "cluster" else 0.15):
                self.hints[self.choose("hint", [name])] = self.random.choice(values)

    def shape(self, rank=None):
        rank = self.random.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]) if rank is None else rank
        shape = [self.random.choice(self.extents) for _ in range(rank)]
        while math.prod(shape) > MAX_ELEMENTS:
            axis = self.random.randrange(rank)
            shape[axis] = self.random.choice([extent for extent in EXTENTS if extent <= shape[axis]])
        return tuple(shape)

    def tensor(self, kind, shape, mode="", fixed=(), **more):
        """A new argument. The axes in `fixed` have constant extents, and the rest are dimensions."""
        shape = list(shape)
        if self.tidy and shape:
            shape[-1] += -shape[-1] % 16
        extents = [str(extent) if axis in fixed else self.name("D") for axis, extent in enumerate(shape)]
        return self.argument(kind, shape, extents, mode, **more)

    @contextlib.contextmanager
    def block(self, header, loop=False, counter=None):
        saved = len(self.scope), self.in_loop, self.counters
        self.say(header)
        self.depth += 1
        self.in_loop |= loop
        self.counters = self.counters + [counter] * 2 if counter else self.counters
        yield
        self.depth -= 1
        del self.scope[saved[0] :]
        _, self.in_loop, self.counters = saved

    def source(self):
        signature = [f"    {a}: {a.mode} {a.full_type}," for a in self.arguments]
        program = "program_id(0)"
        for axis in range(1, len(self.grid)):
            program = f"({program}) * num_programs({axis}) + program_id({axis})"
        head = [f"@grid({', '.join(map(str, self.grid))})"]
        if self.hints:
            head.append(f"@hint({', '.join(f'{name} = {value}' for name, value in self.hints.items())})")
        return "\n".join([*head, "kernel random(n: int,", *signature, "):", f"    p = {program}", *self.lines, ""])
