"""Makes the kernel of a seed, from steps and the control flow around them."""

import accesses
import debugging
import operations
import products
from accesses import some, store, whole
from kernel import WILD, Kernel, Value, tame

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


def generate(seed):
    k = Kernel(seed)
    # Chance would take thousands of programs to meet every pair of types.
    for turn in (2 * seed, 2 * seed + 1):
        store(k, operations.convert(k, operations.CONVERSIONS[turn % len(operations.CONVERSIONS)]))
    k.scope.clear()
    steps(k, k.random.randint(2, 5))
    store_unused(k, 0)
    return k
