"""arithmetic.py DEVICE: runs the language's operations at their edges, and compares with Python."""

import math

import numpy as np
from kernel import run

rng = np.random.default_rng(5)
INTEGERS = {f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}") for sign in "iu" for bits in (8, 16, 32, 64)}


def compare(declared, element, rules, tolerance=0.0, **arguments):
    """`rules` maps expressions over the arguments, read whole, to their values, which have one shape."""
    shape = [len(rules), *np.shape(next(iter(rules.values())))]
    body = [f"{name} = {name}[...]" for name in arguments] + [f"y[{i}, ...] = {rule}" for i, rule in enumerate(rules)]
    for got, (rule, want) in zip(run(declared, f"{element}{shape}", body, **arguments), rules.items(), strict=True):
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, tolerance, tolerance / 10, err_msg=f"{rule} with {declared}")
        else:
            assert got.tolist() == want, (rule, declared, got, want)


def wrap(value, name):
    info = np.iinfo(INTEGERS[name])
    return (int(value) - info.min) % 2**info.bits + info.min


def edges(name):
    info = np.iinfo(INTEGERS[name])
    return [wrap(v, name) for v in (info.min, info.min + 1, -7, -1, 0, 1, 2, 5, 31, 32, 64, info.max)]


def integer_rules(bits):
    return {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b": lambda a, b: a * b,
        "a // b": lambda a, b: a // b if b else 0,
        "a % b": lambda a, b: a % b if b else 0,
        "cdiv(a, b)": lambda a, b: -(-a // b) if b else 0,
        "a << b": lambda a, b: a << b if 0 <= b < bits else 0,
        "a >> b": lambda a, b: a >> (b if 0 <= b < bits else bits),
        "a & b | a ^ b": lambda a, b: a & b | a ^ b,
        "~a + b": lambda a, b: ~a + b,
        "minimum(a, b)": min,
        "maximum(a, b)": max,
        "mulhi(a, b)": lambda a, b: a * b >> bits,
        "(a < b) + 2 * (a >= b) + 4 * (a == b)": lambda a, b: (a < b) + 2 * (a >= b) + 4 * (a == b),
        "next_pow2(a) + b": lambda a, b: (1 << max(a - 1, 0).bit_length()) + b,
    }


def integer_operators():
    for name, dtype in INTEGERS.items():
        wide, values = name if dtype.itemsize >= 4 else "i32", edges(name)
        rules = integer_rules(int(wide[1:]))
        want = {text: [[wrap(rule(a, b), wide) for b in values] for a in values] for text, rule in rules.items()}
        column = np.array(values, dtype)
        compare(f"a: {name}[12, 1], b: {name}[12]", wide, want, a=column[:, None], b=column)


def folded_operators():
    """Numbers and typed constants are computed by other code than tiles are."""
    for name, values in (("i32", [-(2**31), -7, -1, 0, 33]), ("u64", [0, 3, 64, 2**64 - 1]), ("", [-7, 0, 2, 5])):
        rules = integer_rules(int(name[1:] or 64))
        pairs = [(a, b) for a in values for b in values if name or b >= 0]
        body = [
            f"a, b = {name}({a}), {name}({b}); y[{i}, {j}] = {text}"
            for i, text in enumerate(rules)
            for j, (a, b) in enumerate(pairs)
        ]
        got = run("unused: int = 0", f"{name or 'i64'}[{len(rules)}, {len(pairs)}]", body)
        for row, (text, rule) in zip(got.tolist(), rules.items(), strict=True):
            assert row == [wrap(rule(a, b), name or "i64") for a, b in pairs], (name, text, row)


def bits_and_integer_reductions():
    for name, dtype in INTEGERS.items():
        values, bits = edges(name), 8 * dtype.itemsize
        wide, a = name if bits >= 32 else "i32", np.array(values, dtype)
        rules = {
            "popcount(a)": [(v % 2**bits).bit_count() for v in values],
            "clz(a)": [bits - (v % 2**bits).bit_length() for v in values],
            "abs(a)": [wrap(abs(v), name) for v in values],
            "max(a)": [max(values)] * 12,
            "min(a)": [min(values)] * 12,
            "sum(a)": [wrap(sum(values), wide)] * 12,
            "prod(a | 1)": [wrap(math.prod(v | 1 for v in values), wide)] * 12,
            "any(a) + 2 * all(a) + 4 * max(a > 0) + 8 * min(a > 0)": [5] * 12,
            "reshape(a[None, :] @ a[:, None], [])": [wrap(sum(v * v for v in values), name if bits == 64 else "i32")]
            * 12,
        }
        compare(f"a: {name}[12]", wide, {text: [wrap(v, wide) for v in row] for text, row in rules.items()}, a=a)


def casts():
    reals = [0.9, -0.9, -128.9, 255.5, 2.0**31, -(2.0**31) - 1, 2.0**63, -1e19, 2.0**64, math.inf, -math.inf, math.nan]
    for name, dtype in INTEGERS.items():
        info = np.iinfo(dtype)
        want = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in reals]
        compare("a: f64[12]", name, {f"{name}(a)": want}, a=np.array(reals))
        folded = run("unused: int = 0", f"{name}[12]", [f"y[{i}] = {name}({v})" for i, v in enumerate(reals)])
        assert folded.tolist() == want, name
    # Each lies just above a tie of the narrow type, which rounding twice would land on.
    compare("a: i32[1]", "f64", {"bf16(a)": [2.0**30 + 2**23]}, a=np.array([2**30 + 2**22 + 1], np.int32))
    compare("a: i64[1]", "f64", {"f32(a)": [2.0**60 + 2**37]}, a=np.array([2**60 + 2**36 + 1]))
    compare("a: f64[1]", "f64", {"f16(a)": [1 + 2.0**-10]}, a=np.array([1 + 2.0**-11 + 2.0**-40]))
    signalling = [0x7F800001, 0xFFC12345]
    compare("a: u32[2]", "u32", {"bitcast(bitcast(a, f32), u32)": signalling}, a=np.array(signalling, np.uint32))


def math_functions():
    erf = np.vectorize(math.erf)
    for name, dtype, tolerance in (("f32", np.float32, 2e-5), ("f64", np.float64, 1e-13)):
        given = dict(a=rng.uniform(-4, 4, (3, 37)).astype(dtype), b=rng.uniform(0.5, 3, 37).astype(dtype))
        a, b = given["a"].astype(np.float64), np.tile(given["b"].astype(np.float64), (3, 1))
        total, centred = np.exp(a).sum(-1, keepdims=True), a - a.mean(-1, keepdims=True)
        rules = {f"{f}(a)": getattr(np, f)(a) for f in "floor ceil round trunc exp exp2 expm1 sin cos tanh abs".split()}
        rules |= {f"{f}(b)": getattr(np, f)(b) for f in "log log2 log1p sqrt".split()}
        rules |= {
            "tan(a / 4)": np.tan(a / 4),
            "rsqrt(b)": b**-0.5,
            "erf(a)": erf(a),
            "b ** a + a ** 2": b**a + a**2,
            "a // b": a // b,
            "a % b": a % b,
            "a % -b": a % -b,
            "cdiv(a, b)": np.ceil(a / b),
            "fma(a, b, 3)": a * b + 3,
            "clamp(a, -1, b)": np.clip(a, -1, b),
            "isnan(sqrt(a)) + 2 * isinf(1 / relu(a))": 3 * (a < 0),
            "sigmoid(a)": 1 / (1 + np.exp(-a)),
            "silu(a)": a / (1 + np.exp(-a)),
            "gelu(a)": a * (1 + erf(a / math.sqrt(2))) / 2,
            "gelu(a, approximate=true)": a * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3))) / 2,
            "softmax(a + 7)": np.exp(a) / total,
            "softmax(a, axis=0)": np.exp(a) / np.exp(a).sum(0),
            "softmax(a - inf)": 0 * a,
            "log_softmax(a)": a - np.log(total),
            "log_softmax(a - inf)": a - np.inf,
            "logsumexp(a)[:, None]": np.log(total) + 0 * a,
            "logsumexp(a, keepdims=true) + 0 * a": np.log(total) + 0 * a,
            "rms_norm(a, b, 0.1)": a / np.sqrt((a * a).mean(-1, keepdims=True) + 0.1) * b,
            "layer_norm(a, b, 2, 0.1)": centred / np.sqrt(a.var(-1, keepdims=True) + 0.1) * b + 2,
            "reshape(permute(reshape(a, [37, 1, 3]), [2, 0, 1]), a.shape) + zeros_like(a)": a.reshape(37, 3).T,
        }
        compare(f"a: {name}[3, 37], b: {name}[37]", name, rules, tolerance, **given)


CONTROL_FLOW = """
def walk(x, start):
    pair, odd, i = (0, 1), 0, -5
    for i in range(start, -4, -3):
        pair = pair[1], pair[0] + pair[1] * i
        if i % 2 == 1 and not 2 < i <= 5:
            odd += 1
        elif i > 6 or x[0] == i:
            odd, pair = odd + 100, (pair[1], 7)
    steps = 0
    while start > 1:
        start = start // 2 if start % 2 == 0 else 3 * start + 1
        steps += 1
    return pair[0], pair[1], odd, i, steps
"""


def control_flow():
    """The helper above is Python too."""
    python = {}
    exec(CONTROL_FLOW, python)
    starts = [4, -9, 0, 7, 10, 27]
    body = ["for row in range(6):", "    found = walk(x, x[row])", "    for j in unroll(5): y[row, j] = found[j]"]
    got = run("x: int[6]", "int[6, 5]", body, CONTROL_FLOW, x=np.array(starts))
    assert got.tolist() == [list(python["walk"](starts, start)) for start in starts], got


integer_operators()
folded_operators()
bits_and_integer_reductions()
casts()
math_functions()
control_flow()
