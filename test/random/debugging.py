"""Steps that print and assert."""

import math

from accesses import load, some

PRINTS = ["scalar", "row", "tile"]
ASSERTS = ["compiling", "launching", "holding", "doubtful"]
TEXTS = ["at", "100%d %s", "{ $0; } // é"]


def printing(k):
    how = k.choose("print", PRINTS)
    shape = {"scalar": (), "row": (k.random.randint(1, 8),), "tile": k.random.choice([(19,), (3, 9), (2, 2, 3)])}[how]
    value = k.find(lambda value: len(value.shape) == len(shape) and math.prod(value.shape) <= math.prod(shape) * 2)
    value = value or load(k, shape, k.type(), wild=k.chance(0.5))
    k.say(f'print("{k.random.choice(TEXTS)}", p, {k.counter()}, {value})')


def assertion(k):
    """Only a doubtful one can fail, and they share a message, since any program may be the first to."""
    how, value = k.choose("assert", ASSERTS), some(k, lambda value: value.shape, rank=2)
    condition = {
        "compiling": f"{value}.ndim == {len(value.shape)}",
        "launching": f"n == {k.n}",
        "holding": f"all(i32({value}) <= max(i32({value})))",
        "doubtful": f"(sum(i32({value})) + {k.counter()}) % 4 != 1",
    }[how]
    k.say(f'assert {condition}, "{how}"')
