"""A func under construction: its dimensions, and how values enter and leave it."""

import math
import re

import accesses
from elements import FLOATS, SMALL
from program import WILD, Program, Value

SIZES = ["ragged", "aligned", "empty", "single", "long"]
RAGGED = [2, 3, 7, 17, 31, 33, 64, 65, 100, 129, 150, 257]
LONG = [1025, 4100, 8192, 20011, 70001]
READS = ["name", "window", "shifted", "masked"]
OUTPUTS = ["result", "out"]


class Extent(int):
    """An extent that is known only at launch. It counts as its value, but prints and compares as its text."""

    def __new__(cls, value, text):
        extent = super().__new__(cls, value)
        extent.text = text
        return extent

    def __repr__(self):
        return self.text

    def __eq__(self, other):
        return self.text == repr(other)

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return hash(self.text)


def derived(text, value):
    """The extent that is spelled `text`."""
    return Extent(value, f"({text})") if re.search(r"\b[A-Zn]\b", text) else int(value)


def size(shape):
    """As if no axis were empty, since a reduction over that one leaves the rest."""
    return math.prod(max(int(extent), 1) for extent in shape)


def replaced(items, axis, *others):
    return (*items[:axis], *others, *items[axis + 1 :])


class Func(Program):
    def __init__(self, seed):
        super().__init__(seed)
        sizes = self.choose("sizes", [*SIZES, "ragged", "ragged", "aligned", "long"])
        values = self.random.sample([16, 32, 64, 128, 192, 256] if sizes == "aligned" else RAGGED, 3)
        values[0] = {"empty": 0, "single": 1, "long": self.random.choice(LONG)}.get(sizes, values[0])
        self.tidy, self.precise = self.chance(0.9 if sizes == "aligned" else 0.4), self.chance(0.15)
        self.limit = 150_000 if sizes == "long" else 40_000  # Of a value's elements, roughly.
        self.batch = Extent(self.random.randint(1, 3), "B")
        self.dimensions = [*map(Extent, values, "MNK"), self.batch]
        fixed = self.random.choice([16, 32, 64, 80] if sizes == "aligned" else [1, 3, 16, 24, 63, 64, 80])
        self.extents = [*self.dimensions, *self.dimensions[:2], fixed]
        self.results, self.targets = [], []

    def shape(self, rank=None):
        rank = self.random.choice([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]) if rank is None else rank
        return self.shrunk([self.random.choice(self.extents) for _ in range(rank)], self.limit)

    def shrunk(self, shape, limit):
        """With smaller extents until it has no more than `limit` elements. The longest axis is the last to go."""
        while size(shape) > limit:
            *others, longest = sorted(range(len(shape)), key=lambda axis: shape[axis])
            axis = self.random.choice([axis for axis in others if shape[axis] > 1] or [longest])
            shape = replaced(shape, axis, self.random.choice([e for e in [*self.extents, 2, 1] if e < shape[axis]]))
        return tuple(shape)

    def extent(self, *beside):
        """One that keeps a value within the limit, when it also has the axes of any shape in `beside`."""
        room = self.limit // max(map(size, beside))
        return self.random.choice([extent for extent in self.extents if extent <= room] or [1])

    def tensor(self, kind, shape, mode="", **more):
        return self.argument(kind, shape, list(map(str, shape)), mode, **more)

    def finish(self):
        """Gives an argument to each dimension that has none to bind it, and puts the results last."""
        text, bound = self.source(), {each for a in self.arguments if a.mode != "result" for each in a.extents}
        for dimension in self.dimensions:
            if dimension.text not in bound and re.search(rf"\b{dimension}\b", text):
                self.tensor("bool", [dimension])
        self.arguments.sort(key=lambda argument: argument.mode == "result")

    def source(self):
        signature = [f"    {a}: {a.mode} {a.full_type}," for a in self.arguments if a.mode != "result"]
        types = ", ".join(a.full_type for a in self.arguments if a.mode == "result")
        arrow = f" -> ({types})" if len(self.results) > 1 else f" -> {types}" * len(self.results)
        ending = [f"    return {', '.join(map(str, self.results))}"] * bool(self.results)
        return "\n".join(["func random(n: int,", *signature, f"){arrow}:", *self.lines, *ending, ""])


@accesses.load.register
def load(k: Func, shape, kind, wild=False, plain=False):
    how = "name" if plain or not shape else k.choose("read", ["name"] * 8 + READS)
    bound, axis = WILD if wild else SMALL, k.random.randrange(len(shape) or 1)
    if how == "name":
        value = k.admit(Value(k.tensor(kind, shape, wild=wild).name, kind, tuple(shape), bound))
    elif how == "masked":
        text = f"load({k.tensor(kind, shape, wild=wild)}[...], mask={accesses.mask(k, shape)}, other={kind}(3))"
        value = k.let(text, kind, shape, bound)
    else:
        tensor = k.tensor(kind, replaced(shape, axis, derived(f"{shape[axis]} + 2", shape[axis] + 2)), wild=wild)
        start = k.random.choice(["1", "n"])
        subscript = f"{start}:{start} + {shape[axis]}" if how == "window" else f"arange({shape[axis]}) - {start}"
        text = f"{tensor}[{':, ' * axis}{subscript}, ...]"
        value = k.let(f"load({text})" if how == "window" and k.n > 2 else text, kind, shape, bound)
    k.unused.discard(value.text)
    return value


@accesses.store.register
def store(k: Func, value, tolerance=0.0, scale=1.0):
    k.unused.discard(value.text)
    kind = k.random.choice(FLOATS) if k.chance(0.1) and not tolerance else value.type
    mode = k.choose("output", OUTPUTS + OUTPUTS[:1])
    tensor = k.tensor(kind, value.shape, mode, tolerance=tolerance, scale=scale)
    if mode == "result":
        k.results.append(value)
    else:
        k.say(f"{tensor}[{'...' * bool(value.shape)}] = {value}")
