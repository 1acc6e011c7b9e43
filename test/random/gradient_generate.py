"""Makes a random func to differentiate from a seed."""

import gradient_effects
import gradient_math
import gradient_moves
import gradient_products
from gradient_func import GradientFunc
from ragged_generate import ragged

# Each step, and how often it is taken.
STEPS = {
    gradient_math.unary: 14,
    gradient_math.binary: 10,
    gradient_math.reduction: 10,
    gradient_math.scan: 4,
    gradient_math.order: 3,
    gradient_moves.rearrange: 10,
    gradient_moves.cut: 6,
    gradient_moves.index: 8,
    gradient_moves.gather: 5,
    gradient_products.product: 7,
    gradient_products.softmax: 8,
    gradient_products.window: 4,
    gradient_effects.stores: 6,
    gradient_effects.rule: 4,
}
# By kind: the most steps in a func. Planning a long gradient's kernels takes seconds.
LENGTHS = {"gradient": 7, "fused-gradient": 4}


def differentiable(seed, kind):
    if "ragged" in kind:
        return ragged(seed)
    k = GradientFunc(seed)
    for step in k.random.choices(list(STEPS), STEPS.values(), k=k.random.randint(2, LENGTHS[kind])):
        k.reached.add(("step", step.__name__))
        step(k)
    k.finish()
    return k
