"""edges.py DEVICE: 8-bit floats, atomics, typed helpers, random numbers and the ends of ranges."""

import numpy as np
from kernel import run

equal = np.testing.assert_array_equal


def float8_rounds_once_and_saturates():
    x = np.array([17 + 2.0**-40, 17, 19 - 2.0**-40, -1e300, np.inf, np.nan, 2.0**-10 + 2.0**-60])
    got = run("x: f64[7]", "f32[2, 7]", ["y[0, :] = f8e4m3(x[:])", "y[1, :] = f8e5m2(x[:])"], x=x)
    equal(got, [[18, 16, 18, -448, 448, np.nan, 2.0**-9], [16, 16, 20, -57344, 57344, np.nan, 2.0**-10]])


def float8_keeps_its_infinities():
    body = [
        "v = where(x[:] < 0, -inf, f8e5m2(x[:]))",
        "y[:] = stack([min(v), max(-v), max(abs(v)), maximum(v, v)[0], sort(v)[1], f8e5m2(1e9)])",
    ]
    equal(run("x: f32[3]", "f32[6]", body, x=[-1.0, 3.0, 2.0]), [-np.inf, np.inf, np.inf, -np.inf, 2, 57344])


def float8_products_mix():
    a = np.arange(-7.0, 8).reshape(3, 5)
    body = ["y[0, ...] = f8e4m3(a[...]) @ f8e5m2(a[...]).T", 'y[1, ...] = dot(a[...], a[...].T, precision="tf32")']
    equal(run("a: f32[3, 5]", "f32[2, 3, 3]", body, a=a), [a @ a.T] * 2)


def atomics_follow_the_type():
    for element, start, value, larger in (("u16", 40000, 7, 40000), ("i64", -5, 7, 7), ("f16", -5, np.nan, np.nan)):
        body = [f"y[0] = atomic_max(x[0], {value})", "y[1] = x[0]", "y[2] = atomic_add(x[1], 1)"]
        equal(run(f"x: inout {element}[1]", "f64[3]", body, x=[start]), [start, larger, 0])


def float_division_is_pythons():
    a, b = np.float32([1, 123, -123, 7.5, -1, 1, 0]), np.float32([0.1, 41, 41, -2, np.inf, 0, 3])
    got = run("a: f32[7], b: f32[7]", "f32[2, 7]", ["y[0, :] = a[:] // b[:]", "y[1, :] = cdiv(a[:], b[:])"], a=a, b=b)
    with np.errstate(divide="ignore"):
        equal(got, [a // b, -(-a // b)])


def ranges_end_at_the_ends_of_int():
    most = 2**63 - 1
    ranges = ["n - 10, n, 7", "-n, n, n", "n, -n, 2", "n, -n, -n // 2", "0, n, n - 1"]
    body = ["n = most[]"]
    for k, bounds in enumerate(ranges):
        body += ["count = 0", f"for i in range({bounds}):", "    count += 1", f"y[{k}] = count"]
    want = [len(eval(f"range({bounds})", {"n": most})) for bounds in ranges]
    equal(run("most: int[]", "int[5]", body, most=most), want)


def helpers_take_types():
    helper = "def f(x: T[R, C], row: T[C], scale: f64 = 0.1, bias: T[C] = None):\n    return T(R * C), scale\n"
    equal(run("x: i32[M, 3]", "f64[2]", ["y[0], y[1] = f(x, x[0, :])"], helper, x=np.ones((5, 3), int)), [15, 0.1])


def normal_numbers_are_normal():
    z = run("seed: int[]", "f32[4000]", ["y[:] = randn(seed[], arange(4000))"], seed=5)
    assert abs(z.mean()) < 0.06 and abs(z.std() - 1) < 0.05 and abs((abs(z) < 1).mean() - 0.6827) < 0.03


float8_rounds_once_and_saturates()
float8_keeps_its_infinities()
float8_products_mix()
atomics_follow_the_type()
float_division_is_pythons()
ranges_end_at_the_ends_of_int()
helpers_take_types()
normal_numbers_are_normal()
