"""Results that a rewrite, or too narrow a type, would spoil."""

import numpy as np
from case import Case

RANDOM = np.random.default_rng(11)
DOUBLES = RANDOM.standard_normal(90)
A, B = RANDOM.integers(-30_000, 30_000, (2, 90), np.int32)
SMALL = RANDOM.integers(-4, 5, (248, 656)).astype(np.float32)
POWERS = np.arange(16)
WHOLE = np.arange(1, 200, dtype=np.float32)


def formula(name, arguments, result, text, args, expect, tolerance=0.0):
    source = f"func f({arguments}) -> {result}:\n    return {text}\n"
    return Case(f"rounding_{name}", source, args, {"result": np.asarray(expect)}, tolerance)


def doubles(name, text, expect):
    args = dict(x=DOUBLES, a=A, b=B)
    return formula(name, "x: f64[N], a: i32[N], b: i32[N]", "f64[N]", text, args, expect, 1e-14)


def quotients(name, text, scale):
    """Each of 199 whole numbers, times and then over each of them."""
    args = dict(a=WHOLE[:, None] * WHOLE * np.float32(scale), b=WHOLE * np.float32(scale))
    return formula(name, "a: f32[M, N], b: f32[N]", "f32[M, N]", text, args, np.tile(WHOLE[:, None], WHOLE.size))


def long_f8_product(name, entry):
    """After the first term, each is below the 14th bit of the sum."""
    a = np.full((64, 4096), 0.125, np.float32)
    a[:, 0] = 256
    source = f"{entry}(a: f8e4m3[64, K], b: f8e4m3[64, K], c: out f32[64, 64]):\n"
    source += "    c[...] = a @ b.T\n" if "func" in entry else LOOP
    return Case(f"rounding_{name}", source, dict(a=a, b=a), {"c": np.float64(a) @ a.T}, 2e-5)


LOOP = """    total = zeros([64, 64], f32)
    for k in range(0, K, 256):
        total += a[:, k:k + 256] @ b[:, k:k + 256].T
    c[:, :] = total
"""

CASES = [
    doubles("reciprocal_of_a_dimension", "x * (1 / N)", DOUBLES * (1 / 90)),
    doubles("root_of_a_dimension", "x / sqrt(N)", DOUBLES / np.sqrt(90)),
    doubles("choice_of_literals", "x * where(a > 0, 1.0, 0.1)", DOUBLES * np.where(A > 0, 1, 0.1)),
    doubles("sum_of_squared_integers", "x + sum((a - b) ** 2)", DOUBLES + (np.float64(A - B) ** 2).sum()),
    doubles("integers_stored_as_doubles", "a / 7", A / 7),
    doubles("helper_of_integers", "x * sigmoid(a / 30000)", DOUBLES / (1 + np.exp(-A / 30000))),
    doubles("mean_of_integers", "x + mean(a)", DOUBLES + A.mean()),
    doubles("moved_quotient", "x * flip((a / 7)[None, :].T)[:, 0]", DOUBLES * A[::-1] / 7),
    doubles("cast_that_fixes_the_type", "x * f32(1 / N)", DOUBLES * np.float32(1 / 90)),
    formula("powers_of_ten", "k: int[N]", "int[N]", "int(10 ** k)", dict(k=POWERS), 10**POWERS),
    formula("powers_of_three", "k: int[N]", "int[N]", "int(3 ** (2 * k))", dict(k=POWERS), 9**POWERS),
    formula("whole_logarithms", "k: int[N]", "int[N]", "int(log2(1 << k))", dict(k=np.arange(63)), np.arange(63)),
    formula("whole_exponentials", "k: int[N]", "int[N]", "int(exp2(k))", dict(k=np.arange(63)), 2 ** np.arange(63)),
    formula("halves_as_powers", "k: int[N]", "int[N]", "int((k * k) ** 0.5)", dict(k=np.arange(300)), np.arange(300)),
    formula("squares", "a: i32[N]", "int[N]", "int(a ** 2)", dict(a=A), np.int64(A) ** 2),
    formula("sorted_squares", "a: i32[N]", "int[N]", "int(sort(a ** 2))", dict(a=A), np.sort(np.int64(A) ** 2)),
    formula("whole_roots", "a: int[N]", "int[N]", "int(sqrt(a * a))", dict(a=np.int64(A) * 1000), abs(A) * 1000),
    formula("mean_of_bytes", "x: u8[N]", "f32[]", "mean(x)", dict(x=np.full(9_000_000, 255, np.uint8)), 255.0, 1e-6),
    formula("mean_of_large_integers", "x: i32[N]", "f32[]", "mean(x)", dict(x=np.full(5, 2**30, np.int32)), 2.0**30),
    quotients("whole_quotients", "a / b", 1),
    quotients("whole_quotients_of_huge_numbers", "a / b", 2.0**110),
    quotients("whole_quotients_of_tiny_numbers", "a / b", 2.0**-125),
    quotients("floors_of_whole_quotients", "f32(f16(floor(a / b)))", 1),
    long_f8_product("long_f8_product", "func f"),
    long_f8_product("long_f8_product_in_a_kernel", "@grid(1)\nkernel f"),
    *(
        Case(
            f"rounding_interpolation_{name}",
            f"""
            func f(x: f32[N], m: int) -> f32[m]:
                p = arange(m) * ((N - 1) / (m - 1))
                w = p - floor(p)
                i = {index}
                return x[i] * (1 - w) + x[minimum(i + 1, N - 1)] * w
            """,
            dict(x=np.arange(16.0), m=12),
            {"result": np.linspace(0, 15, 12)},
            1e-6,
        )
        for name, index in (("at_floors", "int(floor(p))"), ("at_truncations", "int(p)"))
    ),
    Case(
        "rounding_wide_f8_product",
        """
        @grid(1)
        kernel f(a: f8e4m3[M, K], b: f8e4m3[N, K], c: out f32[M, N]):
            total = zeros([128, 256], f32)
            for k in range(0, K, 128):
                total += a[:128, k:k + 128] @ b[:256, k:k + 128].T
            c[:128, :256] = total
        """,
        dict(a=SMALL[:120], b=SMALL),
        {"c": SMALL[:120] @ SMALL.T},
    ),
    *(
        Case(
            f"rounding_positions_from_{start}",
            """
            @grid(1)
            kernel f(start: i32, y: out f32[5, 70]):
                y[...] = f32(int(start) * 100 + 3 * arange(70) - 1000 * arange(5)[:, None])
            """,
            dict(start=start),
            {"y": np.float32(start * 100 + 3 * np.arange(70) - 1000 * np.arange(5)[:, None])},
        )
        for start in (10, 167_772, -(2**31), 1_234_567_891)
    ),
]
