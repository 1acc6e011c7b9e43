"""Makes the program of a seed: a kernel, from steps and the control flow around them, or a func."""

import accesses
import debugging
import func_chains
import func_effects
import func_formulas
import func_library
import func_ranges
import func_views
import operations
import products
from accesses import some, store, whole
from func import Func
from kernel import Kernel
from program import WILD, Value, tame

FLOW = ["if", "for", "for downwards", "while", "unroll"]
EXITS = ["break", "continue", "return"]
MAX_DEPTH = 3
CARRIED = 256  # The bound of a float that control flow assigns.


def condition(k):
    def test():
        if k.chance(0.35):
            return f"sum(i32({some(k, lambda value: value.shape, rank=1)})) % 3 != 0"
        return f"({k.counter()} + {k.counter()}) % {k.random.choice([2, 3])} == {k.random.randrange(2)}"

    return f"{test()} {k.random.choice(['and', 'or', 'and not'])} {test()}" if k.chance(0.2) else test()


def leave(k):
    name = k.choose("exit", EXITS[:2] * 3 + EXITS if k.in_loop else ["return"])
    with k.block(f"if {condition(k)}:"):
        k.say(name)


def body(k, variables, budget):
    first = len(k.scope)
    steps(k, budget)
    if k.in_loop and k.chance(0.3):
        leave(k)
    for variable in variables:
        value = whole(k, variable.shape, variable.type)
        if value.text == variable.text or k.chance(0.5):
            kind = "f32" if variable.is_float else "i32"
            value = Value(f"({tame(variable, kind, 128)} + {tame(value, kind, 128)})", kind, value.shape, CARRIED)
        k.say(f"{variable} = {tame(value, variable.type, variable.bound)}")
    if k.chance(0.3 if k.in_loop else 0.05):
        leave(k)
    store_unused(k, first)


def flow(k, budget):
    how = k.choose("control flow", FLOW + FLOW[:2])
    variables = []
    for _ in range(k.random.choice([1, 1, 2])):
        value = some(k)
        value = tame(value, value.type, CARRIED if value.bound != WILD else WILD)
        variables.append(k.let(value, value.type, value.shape, max(value.bound, CARRIED)))
    counter, trips = k.name("i"), f"{k.counter()} % 3 + {k.random.randrange(3)}"
    if how == "if":
        headers = [f"if {condition(k)}:", *["else:"] * k.chance(0.6)]
    elif how == "while":
        k.say(f"{counter} = 0")
        headers = [f"while {counter} < {trips}:"]
    else:
        ranges = {"for": f"range({trips})", "for downwards": f"range({trips}, -1, -2)", "unroll": "unroll(2)"}
        headers = [f"for {counter} in {ranges[how]}:"]
    for header in headers:
        is_loop = how not in ("if", "unroll")
        with k.block(header, is_loop, counter if is_loop else None):
            if how == "while":
                k.say(f"{counter} += 1")
            body(k, variables, budget if is_loop else budget // 2)
    k.unused.update(variable.text for variable in variables)


def product_loop(k):
    def inside():
        first = len(k.scope)
        steps(k, 1, nested=False)
        store_unused(k, first)

    products.product_loop(k, inside)


# Each step, how often it is taken, and its share of the budget, which follows the time to compile it.
STEPS = [
    (operations.arithmetic, 8, 1),
    (operations.bitwise, 7, 1),
    (operations.selection, 7, 1),
    (operations.unary, 5, 1),
    (operations.convert, 3, 1),
    (operations.approximate, 9, 1),
    (operations.reshape, 8, 1),
    (operations.reduction, 9, 1),
    (operations.scan, 5, 3),
    (accesses.gather, 4, 1),
    (accesses.atomic, 6, 1),
    (accesses.round_trip, 4, 1),
    (debugging.printing, 3, 1),
    (debugging.assertion, 4, 1),
    (products.product, 9, 2),
    (product_loop, 5, 4),
    (flow, 10, 0),
]


def steps(k, budget, nested=True):
    while budget > 0:
        step, _, cost = k.random.choices(STEPS, [weight for _, weight, _ in STEPS])[0]
        if step in (flow, product_loop) and not nested:
            continue
        if step is not flow:
            step(k)
        elif k.depth < MAX_DEPTH:
            inner = k.random.randint(0, budget)
            flow(k, inner)
            cost = max(inner, 1)
        budget -= cost


def store_unused(k, first):
    while waiting := [value for value in k.scope[first:] if value.text in k.unused]:
        store(k, waiting[0])


def kernel(seed):
    k = Kernel(seed)
    # Chance would take thousands of programs to meet every pair of types.
    for turn in (2 * seed, 2 * seed + 1):
        store(k, operations.convert(k, operations.CONVERSIONS[turn % len(operations.CONVERSIONS)]))
    k.scope.clear()
    steps(k, k.random.randint(2, 5))
    store_unused(k, 0)
    return k


# Each step of a func, and how often it is taken.
FUNC_STEPS = {
    operations.arithmetic: 6,
    operations.bitwise: 2,
    operations.selection: 4,
    operations.unary: 2,
    operations.convert: 2,
    operations.approximate: 3,
    operations.reduction: 9,
    func_views.broadcast: 5,
    func_views.rearrange: 10,
    func_views.cut: 7,
    func_views.gather: 5,
    func_formulas.product: 9,
    func_formulas.softmax: 10,
    func_formulas.statistic: 5,
    func_formulas.scan: 5,
    func_chains.chain: 9,
    func_library.signature: 3,
    func_library.move: 9,
    func_library.unpack: 3,
    func_library.contraction: 8,
    func_library.window: 5,
    func_library.smooth: 9,
    func_ranges.magnitude: 7,
    func_ranges.quotient: 4,
    func_ranges.extreme: 6,
    func_effects.write: 9,
    func_effects.call: 5,
}


def func(seed):
    k = Func(seed)
    for step in k.random.choices(list(FUNC_STEPS), FUNC_STEPS.values(), k=k.random.randint(1, 5)):
        step(k)
    store_unused(k, 0)
    k.finish()
    return k


KINDS = {"kernel": kernel, "func": func}
