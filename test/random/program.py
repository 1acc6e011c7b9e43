"""A program under construction: its lines, its arguments and the values in scope.

Every device must agree on every value exactly, though each may fuse and reorder float arithmetic. So a
float either holds whole numbers up to a known `bound`, small enough for any order to be exact, or is
`WILD` and is only moved, compared and converted. An approximate result is stored at once, and never used.
"""

import math
import random
from dataclasses import dataclass, replace

from elements import FLOATS, SMALL, TYPES, bits

WILD = math.inf
EXACT = 2**22
USUAL_TYPES = [*TYPES, "f32", "f32", "f32", "i32", "i32", "f16", "bf16"]
ALIASES = ["same view", "interleaved"]
LAYOUTS = ["dense", "transposed", "sliced", "stepped", "backwards", "misaligned", "repeated"]


@dataclass(frozen=True)
class Value:
    text: str
    type: str
    shape: tuple
    bound: float = WILD

    def __str__(self):
        return self.text

    @property
    def is_float(self):
        return self.type in FLOATS


@dataclass
class Argument:
    name: str
    type: str
    shape: tuple
    extents: list  # As the signature spells them.
    mode: str
    layout: str
    wild: bool = False
    tolerance: float = 0.0  # Of each error, relative to the expected value's size plus `scale`.
    scale: float = 1.0
    shares: "Argument | None" = None  # An earlier argument, whose memory this one lies in.

    def __str__(self):
        return self.name

    @property
    def full_type(self):
        return f"{self.type}[{', '.join(self.extents)}]"


def cast(value, kind):
    if value.type == kind:
        return value
    bound = value.bound if value.is_float else 2 ** bits(value.type) if bits(value.type) <= 16 else WILD
    if bound != WILD and bits(kind) < 32:  # Rounding a whole number gives one, no further than the next power of 2.
        bound = 2 ** math.ceil(math.log2(max(bound, 1))) if bound <= 2**15 else WILD
    return Value(f"{kind}({value})", kind, value.shape, bound)


def tame(value, kind, limit=SMALL):
    """`value` as a `kind`; and if that is a float, as whole numbers up to `limit`."""
    result = cast(value, kind)
    if kind not in FLOATS or result.bound <= limit:
        return result
    return Value(f"{kind}(i32({value}) % 7 - 3)", kind, value.shape, SMALL)


def broadcasts(shape, to):
    return len(shape) <= len(to) and all(a in (1, b) for a, b in zip(shape[::-1], to[::-1], strict=False))


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.arguments, self.scope, self.unused = [], [], [], set()
        self.reached = set()
        self.depth, self.names = 0, 0
        self.counters = ["n"]  # Small integer scalars that are not known when compiling.
        self.n = self.random.randrange(4)
        self.tidy = False  # Every argument is dense and aligned, as the fast variant needs.
        self.precise = False

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, group, options):
        """One of `options`, noted as reached."""
        option = self.random.choice(list(options))
        self.reached.add((group, option))
        return option

    def name(self, letter):
        self.names += 1
        return f"{letter}_{self.names}"

    def type(self):
        return self.random.choice(USUAL_TYPES)

    def counter(self):
        return self.random.choice(self.counters)

    def say(self, line):
        self.lines.append("    " * (self.depth + 1) + line)

    def let(self, text, kind, shape, bound=WILD):
        value = Value(self.name("v"), kind, tuple(shape), bound)
        self.say(f"{value} = {text}")
        return self.admit(value)

    def admit(self, value):
        self.scope.append(value)
        self.unused.add(value.text)
        return value

    def find(self, suits):
        """A value in scope that `suits`, or None. One that nothing has used comes first."""
        found = [value for value in self.scope if suits(value)]
        fresh = [value for value in found if value.text in self.unused]
        if not found:
            return None
        value = self.random.choice(fresh if fresh and self.chance(0.85) else found)
        self.unused.discard(value.text)
        return value

    def find_like(self, shape):
        """A value in scope, transposed or given an axis so that it broadcasts to `shape`; or None."""

        def forms(value):
            yield value
            if len(value.shape) > 1:
                yield replace(value, text=f"{value}.T", shape=(*value.shape[:-2], value.shape[-1], value.shape[-2]))
            if value.shape:
                yield replace(value, text=f"{value}[..., None]", shape=(*value.shape, 1))

        value = self.find(lambda value: any(broadcasts(form.shape, shape) for form in forms(value)))
        return value and self.random.choice([form for form in forms(value) if broadcasts(form.shape, shape)])

    def argument(self, kind, shape, extents, mode, **more):
        layout = "dense" if self.tidy or not shape else self.choose("layout", LAYOUTS[:-1] if mode else LAYOUTS)
        self.arguments.append(Argument(self.name("t"), kind, tuple(shape), extents, mode, layout, **more))
        return self.arguments[-1]

    def alias(self, argument, mode, how="same view"):
        """A new argument that is the very same view as `argument`, or takes the elements between its."""
        if self.choose("alias", [how]) == "interleaved":
            argument.layout = "stepped"
        self.arguments.append(replace(argument, name=self.name("t"), mode=mode, layout=how, shares=argument))
        return self.arguments[-1]
