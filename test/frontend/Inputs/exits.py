"""exits.py DEVICE [COUNT]: random helpers full of `break`, `continue` and `return`, against Python itself."""

import random
import sys

import numpy as np
from kernel import run

INPUTS, BATCH = 12, 10


def block(rng, depth, in_loop):
    lines = []
    for _ in range(rng.randint(1, 3)):
        test = f"(a + {rng.choice('ab')} // 3) % {rng.randint(2, 5)} == 0"
        kind = rng.choice(
            ["set", "exit", "fresh"] + ["if", "else", "range", "unroll", "while", "endless"] * (depth < 3)
        )
        exits = ["return a + b", "return 7", *["break", "continue"] * 2 * in_loop]
        inner = [] if kind in ("set", "exit", "fresh") else block(rng, depth + 1, in_loop or kind not in ("if", "else"))
        inner, i = [f"    {line}" for line in inner], f"i{depth}"
        if kind == "set":
            lines.append(f"a, b = (b * 7 + a + {rng.randint(1, 9)}) % 1009, a")
        elif kind == "exit":
            lines += [f"if {test}:", "    b += 1", f"    {rng.choice(exits)}"]
        elif kind == "fresh":
            t = f"t{rng.randrange(10**6)}"
            lines += [f"if {test}:", f"    {rng.choice(exits)}", "else:", f"    {t} = a + 3", f"b += {t}"]
        elif kind == "if":
            lines += [f"if {test}:", *inner, *[f"    {rng.choice(exits)}"] * rng.randint(0, 1)]
        elif kind == "else":
            lines += [f"if {test}:", f"    {rng.choice(exits)}", "else:", *inner]
        elif kind == "while":
            lines += [f"{i} = 0", f"while {i} < b % 4:", f"    {i} += 1", *inner]
        elif kind == "endless":
            t, leave = f"t{rng.randrange(10**6)}", [f"    if {i} > 2:", "        break"]
            lines += [f"{i} = 0", "while True:", f"    {i} += 1", f"    {t} = a + {i}", *leave, *inner, f"b += {t}"]
        else:
            bounds = "3" if kind == "unroll" else rng.choice(["b % 4", "a % 5, 0, -2", "1, a % 9, 3"])
            lines += [f"for {i} in {kind}({bounds}):", f"    a += {i}", *inner]
            lines += ["    break"] * (rng.random() < 0.1)
    return lines


for seed in range(int(sys.argv[2]) if len(sys.argv) > 2 else 5):
    rng = random.Random(seed)
    helpers = "".join(
        f"def f{k}(a, b):\n" + "".join(f"    {line}\n" for line in [*block(rng, 0, False), "return a - b"])
        for k in range(BATCH)
    )
    names = {"unroll": range}
    exec(helpers, names)
    want = [[names[f"f{k}"](n, 5 * n + 1) for n in range(INPUTS)] for k in range(BATCH)]
    body = ["for n in range(count[]):", *(f"    y[{k}, n] = f{k}(n, 5 * n + 1)" for k in range(BATCH))]
    got = run("count: int[]", f"int[{BATCH}, {INPUTS}]", body, helpers, count=INPUTS)
    np.testing.assert_array_equal(got, want, helpers)
