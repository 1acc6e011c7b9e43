"""A func to differentiate, under construction, and the entries that take its gradients.

Its text names three types: `T` for the arguments, `U` for casts and the operands of products, and `W` for arithmetic.
So every func also has a form that is all `f64`. Each step keeps its values near 1 in size.

Narrow types make ties, and two devices that round differently would take different sides of a kink. So unless the func
is all `f64`, only *copies* meet a kink: values whose elements are those of arguments, or constants.
"""

import re

from func import Extent, Func, size
from program import LAYOUTS, Argument, Value

# By name: `T`, `U` and `W`.
TYPES = {
    "f64": ("f64", "f64", "f64"),
    "f32": ("f32", "f32", "f32"),
    "bf16": ("bf16", "bf16", "f32"),
    "f16": ("f16", "f16", "f32"),
    "mixed": ("f32", "bf16", "f32"),
}
MOST_AXES = 4  # Of a value that a step takes.


def held(text):
    """`text`, on the values at the point of the gradient, which a finite difference does not move."""
    return re.sub(r"\b[a-z]_\d+\b", r"\g<0>_held", str(text))


def listed(items):
    return ", ".join(map(str, items))


class GradientFunc(Func):
    def __init__(self, seed):
        super().__init__(seed)
        # A gradient has several kernels to simulate, and a deterministic one may search a whole axis for each element.
        most, self.limit = (1200, 10_000) if self.chance(0.3) else (64, 2_500)
        smaller = {each: Extent(each % most or most, each.text) for each in self.dimensions if each > most}
        self.dimensions, self.extents = ([smaller.get(e, e) for e in each] for each in (self.dimensions, self.extents))
        self.types = self.choose("types", [*TYPES, "f64", "f64", "f64", "bf16"])
        self.copies, self.helpers = set(), {}
        self.ranges = {}  # For each argument of indices: the extent that they lie in, and whether they are distinct.
        self.fixed, self.unread = {}, {}  # For some arguments: their values, or the elements that hold NaN.
        self.meanings = {}  # For each line whose gradient is not its derivative, one whose derivative that is.
        self.seeds, self.adds_atomically = [], False

    def tensor(self, kind, shape):
        layout = "dense" if self.tidy or not shape else self.random.choice(LAYOUTS[:-1])
        self.arguments.append(Argument(self.name("t"), kind, tuple(shape), list(map(str, shape)), "", layout))
        return self.arguments[-1]

    def input(self, shape):
        value = Value(self.tensor("T", shape).name, "T", tuple(shape))
        self.scope.append(value)
        self.copies.add(value.text)
        return value

    def indices(self, shape, extent, distinct=False):
        argument = self.tensor("i32", shape)
        self.ranges[argument.name] = int(extent), distinct
        return argument

    def value(self, text, shape, copies=(), meaning=None):
        """A new value, which only moves the elements of `copies`, if there are any."""
        value = self.let(text, "W", shape)
        if copies and all(each.text in self.copies for each in copies):
            self.copies.add(value.text)
        if meaning:
            self.meanings[self.lines[-1]] = f"    {value} = {meaning}"
        return value

    def named(self, text):
        name = self.name("s")
        self.say(f"{name} = {text}")
        return name

    def may_kink(self, value):
        return self.types == "f64" or value.text in self.copies

    def some(self, least=0, kinked=False, filled=False):
        """A value of at least `least` axes with room to grow. If it is to be `filled`, no axis is empty."""

        def suits(value):
            fits = least <= len(value.shape) <= MOST_AXES and size(value.shape) <= self.limit
            return fits and (not kinked or self.may_kink(value)) and (not filled or all(value.shape))

        if value := self.find(suits):
            return value
        shape = self.shape(max(least, self.random.choice([1, 2, 2, 2, 3, 3, 4])))
        return self.input([extent or 3 for extent in shape] if filled else shape)

    def some_axis(self, least=1, **needs):
        value = self.some(least, **needs)
        return value, self.random.randrange(len(value.shape))

    def like(self, shape, kinked=False):
        """A value of just this shape."""
        found = self.chance(0.6) and self.find(lambda v: v.shape == tuple(shape) and (not kinked or self.may_kink(v)))
        return found or self.input(shape)

    def beside(self, shape):
        """A value that broadcasts to this shape."""
        if self.chance(0.5) and (found := self.find_like(shape)):
            return found
        return self.input([1 if self.chance(0.2) else e for e in shape[self.random.choice([0, 0, 1, len(shape)]) :]])

    def finish(self):
        """Makes a result of each value that nothing uses, and now and then of one that something does."""
        for value in self.scope:
            if value.text in self.unused or (self.chance(0.05) and size(value.shape) <= self.limit):
                kind, extents = self.random.choice("WT"), list(map(str, value.shape))
                self.results.append(value)
                self.seeds.append(Argument(self.name("g"), kind, value.shape, extents, "", "dense"))
        self.variables = [argument for argument in self.arguments if argument.type == "T"]
        self.directions = [Argument(self.name("d"), "T", x.shape, x.extents, "", "dense") for x in self.variables]
        super().finish()

    def entry(self, name, order, frozen=False):
        """The func, or its derivative of that `order`. A `frozen` one takes each argument again, to be held."""
        given = self.arguments + self.seeds * (order > 0) + self.directions * (order > 1)
        signature, lines = [f"{argument}: {argument.full_type}" for argument in given], self.lines
        if frozen:
            signature += [held(f"{argument}: {argument.full_type}") for argument in self.arguments]
            lines = [*map(held, lines * bool(self.meanings)), *(self.meanings.get(line, line) for line in lines)]
        results, types = list(map(str, self.results)), [seed.full_type for seed in self.seeds]
        for letter, seeds in [("first", self.seeds), ("second", self.directions)][:order]:
            call = f"grad([{listed(results)}], [{listed(self.variables)}], [{listed(seeds)}])"
            lines = [*lines, f"    {letter} = {call}"]
            results = [f"{letter}[{place}]" for place in range(len(self.variables))]
            types = [f"W[{listed(x.extents)}]" for x in self.variables]
        head = f"func {name}(n: int, {listed(signature)}) -> {f'({listed(types)})' if types[1:] else types[0]}:"
        return "\n".join([head, *lines, f"    return {listed(results)}", ""])

    def source(self, types=None, order=1, frozen=False):
        constants = "".join(f"const {a} = {b}\n" for a, b in zip("TUW", TYPES[types or self.types], strict=True))
        return "\n".join([constants, *self.helpers.values(), self.entry("random", order, frozen)])

    def __str__(self):
        sizes = listed(f"{dimension} = {int(dimension)}" for dimension in self.dimensions)
        layouts = listed(f"{each} is {each.layout}" for each in self.arguments if each.layout != "dense")
        return f"# n = {self.n}, {sizes}{', --precise' * self.precise}\n# {layouts or 'All is dense'}\n{self.source()}"
