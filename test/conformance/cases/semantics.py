"""What a kernel means at the edges of the language's rules.

Most float inputs are small whole numbers, so that the answer is exact whatever order a sum is taken in.
"""

import math
import zlib

import numpy as np
from case import Case, bf16

CASES = []
INF, NAN = math.inf, math.nan


def case(*hint_sets):
    """Adds a case named after the function, once for each set of hints. Its random numbers depend on that name alone."""

    def add(build):
        for hints in hint_sets or [{}]:
            name = build.__name__ + "".join(f"_{key}{value}" for key, value in hints.items())
            rng = np.random.default_rng(zlib.crc32(build.__name__.encode()))
            CASES.append(Case(name=name, hints=hints, **build(rng)))

    return add


def warps(*counts):
    return [{"warps": count} for count in counts]


def stages(*counts):
    return [{"stages": count} for count in counts]


def whole(rng, shape, dtype, low=-4, high=4):
    return rng.integers(low, high, shape, endpoint=True).astype(dtype)


def wide(x):
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


def wrap(values, dtype):
    """Python integers, reduced to the range of dtype."""
    info = np.iinfo(dtype)
    return np.array([(int(v) - info.min) % 2**info.bits + info.min for v in values], dtype)


def softmax(x):
    e = np.exp(wide(x) - wide(x).max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


# Types, promotion and casts


@case()
def narrow_floats_compute_in_f32(rng):
    source = """
        @grid(1)
        kernel k[T = f16](a: f16[32], b: f16[32], c: T[32], y: out f32[4, 32]):
            y[0, :] = a[:] * b[:]
            y[1, :] = a[:] + b[:]
            y[2, :] = c[:] * c[:]
            y[3, :] = a[:] - c[:]
    """
    a, b = (rng.uniform(300, 60000, 32).astype(np.float16) for _ in range(2))
    c = bf16(rng.uniform(-9, 9, 32))
    af, bf = a.astype(np.float32), b.astype(np.float32)
    y = np.stack([af * bf, af + bf, c * c, af - c])
    return dict(source=source, args=dict(a=a, b=b, c=c), defines=dict(T="bf16"), expect=dict(y=y))


@case()
def narrow_integers_compute_in_i32(rng):
    source = """
        @grid(1)
        kernel k(s: i8[24], u: u8[24], flags: bool[24], y: out i64[7, 24]):
            y[0, :] = s[:] * s[:]
            y[1, :] = u[:] - 300
            y[2, :] = u[:] << 12
            y[3, :] = ~u[:]
            y[4, :] = s[:] + u[:]
            y[5, :] = flags[:] + flags[:]
            y[6, :] = i32(~flags[:])
    """
    s, u, flags = whole(rng, 24, np.int8, -128, 127), whole(rng, 24, np.uint8, 0, 255), rng.random(24) < 0.5
    S, U, F = wide(s), wide(u), wide(flags)
    y = np.stack([S * S, U - 300, U << 12, ~U, S + U, 2 * F, 1 - F])
    return dict(source=source, args=dict(s=s, u=u, flags=flags), expect=dict(y=y))


@case()
def negation_and_abs_keep_a_narrow_type(rng):
    source = """
        @grid(1)
        kernel k(s: i8[6], u: u8[6], y: out i64[4, 6]):
            y[0, :] = abs(s[:])
            y[1, :] = -s[:]
            y[2, :] = -u[:]
            y[3, :] = bitcast(maximum(u[:], -u[:]), i8)
    """
    s, u = [-128, -127, -1, 0, 5, 127], [0, 1, 100, 128, 200, 255]
    y = [wrap(map(abs, s), np.int8), wrap([-v for v in s], np.int8), wrap([-v for v in u], np.uint8)]
    y.append(wrap([max(v, -v % 256) for v in u], np.int8))
    args = dict(s=np.array(s, np.int8), u=np.array(u, np.uint8))
    return dict(source=source, args=args, expect=dict(y=np.stack([wide(row) for row in y])))


@case()
def integer_overflow_wraps_at_the_wider_type(rng):
    source = """
        @grid(1)
        kernel k(a: i32[16], b: i64[16], u: u32[16], y: out i64[5, 16]):
            y[0, :] = a[:] * a[:]
            y[1, :] = a[:] * b[:]
            y[2, :] = u[:] + b[:]
            y[3, :] = a[:] * 1_000_003
            y[4, :] = u[:] + 4_000_000_000
    """
    a, b = whole(rng, 16, np.int32, -(2**31), 2**31 - 1), whole(rng, 16, np.int64, -(2**30), 2**30)
    u = whole(rng, 16, np.uint32, 2**31, 2**32 - 1)
    A, U = wide(a), wide(u)
    y = [wrap(A * A, np.int32), A * b, U + b, wrap(A * 1_000_003, np.int32), wrap(U + 4_000_000_000, np.uint32)]
    return dict(source=source, args=dict(a=a, b=b, u=u), expect=dict(y=np.stack([wide(row) for row in y])))


@case()
def a_literal_takes_the_other_operands_type(rng):
    source = """
        const TENTH = 0.1

        @grid(1)
        kernel k(d: f64[8], s: f32[8], h: f16[8], n: i32[8], y: out f64[5, 8]):
            y[0, :] = d[:] * 0.1
            y[1, :] = d[:] * TENTH
            y[2, :] = s[:] * 0.1
            y[3, :] = h[:] * 100000.0
            y[4, :] = f32(n[:] * 0.5)
    """
    d, s, h = rng.normal(size=8), rng.normal(size=8).astype(np.float32), rng.normal(size=8).astype(np.float16)
    n = whole(rng, 8, np.int32, 2**25, 2**30)
    y = [d * 0.1, d * 0.1, s * np.float32(0.1), h.astype(np.float32) * np.float32(1e5), wide(n.astype(np.float32)) / 2]
    return dict(source=source, args=dict(d=d, s=s, h=h, n=n), expect=dict(y=np.stack([wide(row) for row in y])))


@case()
def float_to_integer_truncates_and_saturates(rng):
    source = """
        @grid(1)
        kernel k(x: f32[16], y: out i64[5, 16], z: out u64[16]):
            v = x[:]
            y[0, :] = i8(v)
            y[1, :] = u8(v)
            y[2, :] = v.to(i32)
            y[3, :] = u32(v)
            y[4, :] = int(v)
            z[:] = u64(v)
    """
    x = [0.9, -0.9, 2.5, -2.5, 127.9, -128.9, 255.5, 300, -300, 2**31, -3e9, 5e9, 1e30, INF, -INF, NAN]
    x = np.array(x, np.float32)

    def cast(dtype):
        info = np.iinfo(dtype)
        return [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()]

    y = np.array([cast(t) for t in (np.int8, np.uint8, np.int32, np.uint32, np.int64)], np.int64)
    return dict(source=source, args=dict(x=x), expect=dict(y=y, z=np.array(cast(np.uint64), np.uint64)))


@case()
def narrowing_floats_rounds_to_nearest_even(rng):
    source = """
        @grid(1)
        kernel k(x: f32[12], y: out f32[2, 12], stored: out f16[12]):
            y[0, :] = f16(x[:])
            y[1, :] = bf16(x[:])
            stored[:] = x[:]
    """
    x = np.array([2049, 2051, -2049, 257, 259, -259, 65519, 65520, -1e6, 3 * 2.0**-25, 0.1, INF], np.float32)
    with np.errstate(over="ignore"):
        half = x.astype(np.float16)
    return dict(source=source, args=dict(x=x), expect=dict(y=np.stack([half.astype(np.float32), bf16(x)]), stored=half))


@case()
def f8_casts_round_and_saturate(rng):
    source = """
        @grid(1)
        kernel k(x: f32[11], a: out f8e4m3[11], b: out f8e5m2[11]):
            a[:] = f8e4m3(x[:])
            b[:] = f8e5m2(x[:])
    """
    x = np.array([0, 17, 19, -18, 22, 0.3, 448, 500, -1e6, 3 * 2.0**-10, NAN], np.float32)

    def nearest(v, fraction_bits, least_exponent, largest):
        if math.isnan(v):
            return v
        spacing = 2.0 ** (max(math.frexp(v)[1] - 1, least_exponent) - fraction_bits)
        return min(max(round(v / spacing) * spacing, -largest), largest)

    a = np.array([nearest(v, 3, -6, 448) for v in x.tolist()], np.float32)
    b = np.array([nearest(v, 2, -14, 57344) for v in x.tolist()], np.float32)
    return dict(source=source, args=dict(x=x), expect=dict(a=a, b=b))


@case()
def round_ties_to_even(rng):
    source = """
        @grid(1)
        kernel k(x: f32[10], y: out f32[3, 10], folded: out f32[2]):
            y[0, :] = round(x[:])
            y[1, :] = round(f64(x[:]))
            y[2, :] = round(f16(x[:]))
            folded[0] = round(2.5)
            folded[1] = round(-3.5)
    """
    x = np.array([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 2.25, -2.75, 1022.5, 1023.5], np.float32)
    y = np.array([0, 2, 2, 0, -2, -2, 2, -3, 1022, 1024], np.float32)
    return dict(source=source, args=dict(x=x), expect=dict(y=np.stack([y] * 3), folded=np.array([2.0, -4.0])))


@case()
def a_variable_that_starts_as_a_literal_is_int_or_f32(rng):
    source = """
        @grid(1)
        kernel k(n: i32[N], x: f16[N], total: out int[], level: out f64[]):
            count, height = 0, 16777216.0
            for i in range(N):
                count += n[i]
                if i == 2:
                    height += x[i]
            total[] = count
            level[] = height
    """
    n, x = whole(rng, 5, np.int32, 2**30, 2**31 - 1), np.full(5, 2.5, np.float16)
    return dict(
        source=source, args=dict(n=n, x=x), expect=dict(total=np.array(wide(n).sum()), level=np.array(2.0**24 + 2))
    )


@case()
def bool_means_not_zero(rng):
    source = """
        @grid(1)
        kernel k(flags: bool[300], n: i64[5], x: f32[5], count: out i32[], some: out bool[], y: out bool[2, 5]):
            total = sum(flags[:])
            count[] = total
            some[] = total
            y[0, :] = bool(n[:])
            y[1, :] = bool(x[:])
    """
    flags = rng.permutation(300) < 256
    n, x = np.array([0, 256, 2**32, -2, 65536], np.int64), np.array([0.0, -0.0, 0.25, NAN, -INF], np.float32)
    expect = dict(count=np.array(256), some=np.array(True), y=np.stack([n != 0, x != 0]))
    return dict(source=source, args=dict(flags=flags, n=n, x=x), expect=expect)


@case()
def shifts_by_the_width_or_more(rng):
    source = """
        @grid(1)
        kernel k(s: i32[8], u: u32[8], by: i32[8], y: out i64[4, 8]):
            y[0, :] = s[:] << by[:]
            y[1, :] = s[:] >> by[:]
            y[2, :] = u[:] >> u32(by[:])
            y[3, :] = i64(s[:]) << i64(by[:])
    """
    s, by = [-77, -5, -(2**31), 12345, 99, 2**31 - 1, 7, 3], [0, 1, 31, 32, 33, 63, 64, 257]
    u = whole(rng, 8, np.uint32, 2**31, 2**32 - 1)
    left = [v << n for v, n in zip(s, by, strict=True)]
    right = [[v >> n for v, n in zip(values, by, strict=True)] for values in (s, u.tolist())]
    y = np.array([wrap(left, np.int32).tolist(), *right, wrap(left, np.int64).tolist()], np.int64)
    return dict(source=source, args=dict(s=np.array(s, np.int32), u=u, by=np.array(by, np.int32)), expect=dict(y=y))


@case()
def division_floors_on_loaded_values(rng):
    source = """
        @grid(1)
        kernel k(a: i32[9], b: i32[7], y: out i32[3, 9, 7]):
            n = a[:, None]
            d = b[None, :]
            y[0, :, :] = n // d
            y[1, :, :] = n % d
            y[2, :, :] = cdiv(n, d)
    """
    a, b = [-(2**31) + 1, -36, -7, -1, 0, 1, 7, 35, 2**31 - 1], [-5, -2, -1, 0, 1, 2, 5]
    rules = (lambda n, d: n // d, lambda n, d: n % d, lambda n, d: -(-n // d))
    y = np.array([[[rule(n, d) if d else 0 for d in b] for n in a] for rule in rules])
    return dict(source=source, args=dict(a=np.array(a, np.int32), b=np.array(b, np.int32)), expect=dict(y=y))


@case()
def division_floors_on_constants(rng):
    source = """
        @grid(1)
        kernel k[A = 1](x: f32[8], folded: out int[4], y: out int[5, 40], wrapped: out f32[40]):
            folded[0] = A // 2
            folded[1] = A % 2
            folded[2] = 7 // -2
            folded[3] = cdiv(-36, 5)
            i = arange(40) - 20
            y[0, :] = i // 8
            y[1, :] = i % 8
            y[2, :] = i // -3
            y[3, :] = i % -4
            y[4, :] = cdiv(i, 4)
            wrapped[:] = x[i % 8]
    """
    x, i = rng.normal(size=8).astype(np.float32), np.arange(40) - 20
    y = np.stack([i // 8, i % 8, i // -3, i % -4, -(-i // 4)])
    expect = dict(folded=np.array([-4, 1, -4, -7]), y=y, wrapped=x[i % 8])
    return dict(source=source, args=dict(x=x), defines=dict(A=-7), expect=expect)


# Scalar arguments


@case()
def scalar_arguments_of_every_width(rng):
    source = """
        @grid(1)
        kernel k(a: i8, h: f16, d: f64, flag: bool, b: bf16, n: int, u: u32, y: out f64[8], eps: f32 = 0.25):
            y[0] = a
            y[1] = h
            y[2] = d
            y[3] = i32(flag)
            y[4] = b
            y[5] = n
            y[6] = u
            y[7] = eps
    """
    args = dict(a=-3, h=42.5, d=0.1, flag=True, b=-1.75, n=2**40 + 1, u=4_000_000_000)
    return dict(source=source, args=args, expect=dict(y=np.array([*args.values(), 0.25], np.float64)))


@case()
def scalar_arguments_of_zero_and_one_keep_their_type(rng):
    source = """
        @grid(1)
        kernel k(zero: i32, one: i32, sixteen: i32, s: i32[4], y: out i64[4, 4]):
            y[0, :] = 3 * zero.to(i64) + s[:]
            y[1, :] = 3 * one.to(i64) + s[:]
            y[2, :] = 3 * sixteen.to(i64) + s[:]
            y[3, :] = one + s[:]
    """
    s = np.array([-9, 0, 77, 2**31 - 1], np.int32)
    y = np.stack([wide(s), wide(s) + 3, wide(s) + 48, wide(wrap(wide(s) + 1, np.int32))])
    return dict(source=source, args=dict(zero=0, one=1, sixteen=16, s=s), expect=dict(y=y))


# Optional tensors, and dimensions bound with an offset

OPTIONAL = """
    def shifted(v, bias, i):
        return v if bias is None else v + bias[i]

    @grid(cdiv(N, 16))
    kernel k(x: i32[N], y: out i32[N], gain: i32[N] = None, bias: i32[N] = None):
        i = program_id(0) * 16 + arange(16)
        v = x[i]
        if gain is not None:
            v *= gain[i]
        y[i] = shifted(v, bias, i)
"""


@case()
def optional_tensors_left_out(rng):
    x = whole(rng, 37, np.int32, 1, 99)
    return dict(source=OPTIONAL, args=dict(x=x), expect=dict(y=x))


@case()
def one_optional_tensor_of_two_given(rng):
    x, bias = (whole(rng, 37, np.int32, 1, 99) for _ in range(2))
    return dict(source=OPTIONAL, args=dict(x=x, bias=bias), expect=dict(y=x + bias))


@case()
def dimensions_are_bound_plus_or_minus_a_constant(rng):
    source = """
        @grid(B)
        kernel k(starts: i32[B + 1], gaps: i32[G - 2], lengths: out i32[B], seen: out int[]):
            b = program_id(0)
            lengths[b] = starts[b + 1] - starts[b]
            if b == 0:
                seen[] = G
    """
    starts = np.array([0, 3, 3, 10, 12], np.int32)
    return dict(
        source=source,
        args=dict(starts=starts, gaps=np.zeros(7, np.int32)),
        expect=dict(lengths=np.diff(starts), seen=np.array(9)),
    )


# Subscripts, masks and indices outside an axis


@case()
def reads_outside_an_axis_give_zero(rng):
    source = """
        @grid(1)
        kernel k(x: f32[M, N], y: out f32[9, 12], ends: out f32[3]):
            y[:, :] = x[arange(9) - 2, arange(12) - 3]
            ends[0] = x[program_id(0) - 1, 0]
            ends[1] = x[1, N]
            ends[2] = x[M - 1, N - 1]
    """
    x = whole(rng, (5, 6), np.float32, 1, 99)
    expect = dict(y=np.pad(x, ((2, 2), (3, 3))), ends=np.array([0, 0, x[-1, -1]]))
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def writes_outside_an_axis_are_dropped(rng):
    source = """
        @grid(1)
        kernel k(v: i32[2, 16], y: inout i32[M, N]):
            y[arange(2) + 2, arange(16) - 4] = v[:, :]
            y[program_id(0) - 1, arange(16)] = 555
            y[0, N] = 666
    """
    v, y = whole(rng, (2, 16), np.int32, 100, 200), whole(rng, (6, 7), np.int32)
    want = y.copy()
    want[2:4] = v[:, 4:11]
    return dict(source=source, args=dict(v=v, y=y), expect=dict(y=want))


@case()
def a_negative_literal_counts_from_the_end(rng):
    source = """
        @grid(1)
        kernel k(x: i32[M, N], corners: out i32[4], tail: out i32[3], inner: out i32[2, 4], y: inout i32[M, N]):
            t = x[:2, :6]
            corners[0] = x[-1, -2]
            corners[1] = x[-6, 0]
            corners[2] = t[-1, -2]
            corners[-1] = t[-3, 0]
            tail[:] = x[0, -3:]
            inner[:, :] = t[:, 1:-1]
            y[-1, arange(16)] = 555
            y[-6, 0] = 666
    """
    x, y = rng.permutation(35).reshape(5, 7).astype(np.int32) + 1, whole(rng, (5, 7), np.int32)
    expect = dict(corners=np.array([x[4, 5], 0, x[1, 4], 0]), tail=x[0, 4:], inner=x[:2, 1:5])
    expect.update(y=np.concatenate([y[:4], np.full((1, 7), 555)]))
    return dict(source=source, args=dict(x=x, y=y), expect=expect)


@case()
def a_computed_negative_subscript_is_outside(rng):
    source = """
        const BACK = -1

        def pick(v, i):
            return v[i]

        @grid(1)
        kernel k[ONE = 1](x: i32[N], before: out i32[3, 4], named: out i32[2, 3], window: out i32[2, 4]):
            t = x[:4]
            for i in unroll(4):
                before[0, i] = x[i - 1]
                before[1, i] = t[i - 1]
            for j in range(4):
                before[2, j] = t[j - 1]
            named[0, :] = stack([x[BACK], x[0 - ONE], pick(x, -1)], axis=0)
            named[1, :] = stack([t[BACK], t[0 - ONE], pick(t, -1)], axis=0)
            window[0, :] = x[ONE - 2:ONE + 2]
            window[1, :] = t[ONE - 2:ONE + 2]
    """
    x = whole(rng, 6, np.int32, 1, 99)
    shifted = [0, *x[:3]]
    expect = dict(before=np.array([shifted] * 3), named=np.zeros((2, 3), int), window=np.array([shifted] * 2))
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def slices_are_not_clamped(rng):
    source = """
        @grid(1)
        kernel k(x: i32[N], long: out i32[8], of_tile: out i32[5], y: inout i32[N]):
            long[:] = x[2:10]
            of_tile[:] = (x[:4] + 100)[1:6]
            y[4:9] = arange(5) + 50
    """
    x, y = whole(rng, 6, np.int32, 1, 99), whole(rng, 6, np.int32)
    expect = dict(long=np.pad(x[2:], (0, 4)), of_tile=np.pad(x[1:4] + 100, (0, 2)), y=np.array([*y[:4], 50, 51]))
    return dict(source=source, args=dict(x=x, y=y), expect=expect)


@case()
def a_slice_may_start_at_run_time(rng):
    source = """
        @grid(P)
        kernel k(starts: i32[P], x: i32[N], y: out i32[4 * P], evens: out i32[P, 3]):
            i = program_id(0)
            p = starts[i]
            y[4 * i:4 * (i + 1)] = x[p:p + 4]
            evens[i, :] = x[p - 2:p + 3:2]
    """
    starts, x = np.array([3, -2, 8, 0, 12], np.int32), whole(rng, 10, np.int32, 1, 99)
    padded, at = np.pad(x, 10), starts[:, None] + 10
    expect = dict(y=padded[at + np.arange(4)].ravel(), evens=padded[at + [-2, 0, 2]])
    return dict(source=source, args=dict(starts=starts, x=x), expect=expect)


@case()
def negative_subscripts_in_a_func(rng):
    source = """
        func f(x: i32[M, N]) -> (i32[M, N - 1], i32[N], i32[M, N]):
            return x[:, 1:] - x[:, :-1], (2 * x)[-1, :], x[:, arange(N) - 1]
    """
    x = whole(rng, (3, 70), np.int32, 1, 99)
    expect = dict(result0=np.diff(x), result1=2 * x[2], result2=np.pad(x[:, :69], ((0, 0), (1, 0))))
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def other_fills_masked_and_outside_elements(rng):
    source = """
        @grid(1)
        kernel k(x: f16[M, N], keep: bool[8], y: out f16[3, 8, 16]):
            rows = arange(8)
            cols = arange(16)
            y[0, :, :] = load(x[rows, cols], mask=keep[:, None], other=-7.0)
            y[1, :, :] = load(x[rows, cols], other=inf)
            y[2, :, :] = load(x[rows, cols], mask=keep[:, None] & (cols[None, :] % 3 == 0))
    """
    x, keep = whole(rng, (7, 13), np.float16, 1, 99), np.array([1, 0, 1, 1, 0, 0, 1, 1], bool)

    def padded(fill):
        return np.pad(x, ((0, 1), (0, 3)), constant_values=fill)

    thirds = keep[:, None] & (np.arange(16) % 3 == 0)
    y = np.stack([np.where(keep[:, None], padded(-7), -7), padded(INF), np.where(thirds, padded(0), 0)])
    return dict(source=source, args=dict(x=x, keep=keep), expect=dict(y=y))


@case()
def a_store_to_leading_columns_spares_their_neighbours(rng):
    source = """
        @grid(cdiv(W, 32))
        kernel k(v: i32[M, W], y: inout i32[M, N]):
            rows = arange(16)
            cols = program_id(0) * 32 + arange(32)
            store(y[rows, cols], v[rows, cols], mask=cols[None, :] < W)
    """
    v, y = whole(rng, (16, 42), np.int32, 100, 999), whole(rng, (16, 64), np.int32, 1, 9)
    return dict(source=source, args=dict(v=v, y=y), expect=dict(y=np.concatenate([v, y[:, 42:]], axis=1)))


@case()
def block_paired_and_broadcast_subscripts(rng):
    source = """
        @grid(1)
        kernel k(x: i32[3, 6, 7], i: i32[4], j: i32[4], table: i32[2, 5],
                 block: out i32[4, 4], pairs: out i32[4], placed: out i32[3, 2, 5, 7], last: out i32[3, 6]):
            block[:, :] = x[1, i[:], j[:]]
            pairs[:] = x.at[2, i[:], j[:]]
            placed[...] = x[:, table[:, :], :]
            last[...] = x[..., 6]
    """
    x, table = rng.permutation(126).reshape(3, 6, 7).astype(np.int32), whole(rng, (2, 5), np.int32, 0, 5)
    i, j = np.array([5, 0, 3, 3], np.int32), np.array([1, 6, 2, 4], np.int32)
    expect = dict(block=x[1][np.ix_(i, j)], pairs=x[2, i, j], placed=x[:, table, :], last=x[..., 6])
    return dict(source=source, args=dict(x=x, i=i, j=j, table=table), expect=expect)


@case({"warps": 8, "stages": 1}, {"warps": 8, "stages": 4})
def softmax_of_padded_rows_in_a_loop(rng):
    source = """
        @grid(2)
        kernel k(x: f32[M, N], y: out f32[M, N]):
            cols = arange(128)
            for row in range(program_id(0), M, num_programs(0)):
                v = load(x[row, cols], other=-inf)
                e = exp(v - max(v))
                y[row, cols] = e / sum(e)
    """
    x = rng.normal(-3, 1, (7, 100)).astype(np.float32)
    return dict(source=source, args=dict(x=x), expect=dict(y=softmax(x)), tolerance=1e-5)


@case()
def softmax_of_a_fully_masked_row(rng):
    source = """
        @grid(1)
        kernel k(x: f32[4, 12], y: out f32[4, 12], total: out f32[3]):
            y[:, :] = softmax(x[:, :])
            total[:] = logsumexp(x[:3, :])
    """
    x = rng.normal(size=(4, 12)).astype(np.float32)
    x[0], x[1, :9], x[3] = -INF, -INF, np.finfo(np.float32).min
    y = np.concatenate([np.zeros((1, 12)), softmax(x[1:])])
    total = np.array([-INF, *np.log(np.exp(wide(x[1:3])).sum(-1))])
    return dict(source=source, args=dict(x=x), expect=dict(y=y, total=total), tolerance=1e-5)


# NaN and ties


@case(*warps(1, 8))
def nan_wins_and_the_lowest_index_breaks_ties(rng):
    source = """
        @grid(1)
        kernel k(x: f32[6, 150], values: out f32[2, 6], places: out int[2, 6], paired: out f32[2, 150]):
            v = x[:, :]
            values[0, :] = max(v, axis=1)
            values[1, :] = min(v, axis=1)
            places[0, :] = argmax(v, axis=1)
            places[1, :] = argmin(v, axis=1)
            paired[0, :] = maximum(x[0, :], x[2, :])
            paired[1, :] = minimum(x[0, :], x[2, :])
    """
    x = whole(rng, (6, 150), np.float32, -20, 20)
    x[0, [3, 140]], x[1, [3, 140]], x[2, [70, 71, 149]], x[3] = (NAN, INF), (INF, NAN), NAN, -INF
    x[4, [37, 65, 128]], x[4, [64, 96]] = 50, -50
    expect = dict(
        values=np.stack([x.max(1), x.min(1)]),
        places=np.stack([x.argmax(1), x.argmin(1)]),
        paired=np.stack([np.maximum(x[0], x[2]), np.minimum(x[0], x[2])]),
    )
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def sort_of_37_puts_nan_last(rng):
    source = """
        @grid(1)
        kernel k(x: f32[3, 37], y: out f32[3, 37], order: out int[3, 37], best: out f32[5], places: out int[5]):
            y[:, :] = sort(x[:, :])
            order[:, :] = argsort(x[:, :])
            values, indices = topk(x[2, :], 5)
            best[:] = values
            places[:] = indices
    """
    x = whole(rng, (3, 37), np.float32, -9, 9)
    x[0, [0, 20]], x[0, 30], x[1, [4, 36]], x[1, 9], x[2] = NAN, INF, INF, -INF, rng.permutation(37) - 99
    places = np.argsort(-x[2])[:5]
    expect = dict(y=np.sort(x), order=np.argsort(x, kind="stable"), best=x[2, places], places=places)
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def topk_gives_int_indices_and_histogram_i32_counts(rng):
    source = """
        @grid(1)
        kernel k(x: i32[20], best: out i32[3], places: out int[3], counts: out int[6]):
            values, indices = topk(x[:], 3)
            best[:] = values
            places[:] = indices * 0x40000000
            counts[:] = histogram(x[:], 6) * 0x40000001
    """
    x = whole(rng, 20, np.int32, 0, 5)
    order, counts = np.argsort(-x, kind="stable")[:3], wrap(np.bincount(x, minlength=6) * 0x40000001, np.int32)
    return dict(source=source, args=dict(x=x), expect=dict(best=x[order], places=order * 0x40000000, counts=counts))


# Program order


@case(*warps(4, 8))
def a_read_does_not_see_a_later_write(rng):
    source = """
        @grid(P)
        kernel k(x: inout i32[P, 8], y: out i32[P, 8, 128]):
            p = program_id(0)
            v = x[p, :]
            x[p, :] = v + 1
            y[p, :, :] = v[:, None]
    """
    x = whole(rng, (3, 8), np.int32, -99, 99)
    return dict(source=source, args=dict(x=x), expect=dict(x=x + 1, y=np.repeat(x[:, :, None], 128, axis=2)))


@case(*warps(1, 8))
def a_tensor_is_reversed_and_shifted_in_place(rng):
    source = """
        @grid(1)
        kernel k(x: inout i32[N]):
            i = arange(600)
            x[i] = x[N - 1 - i]
            x[i + 1] = x[i]
    """
    x = rng.permutation(600).astype(np.int32)
    return dict(source=source, args=dict(x=x), expect=dict(x=np.concatenate([x[-1:], x[:0:-1]])))


@case()
def the_last_write_stays(rng):
    source = """
        @grid(1)
        kernel k(x: f32[24, 24], y: out f32[24, 24]):
            i = arange(24)
            y[i, i] = x[i, i]
            y.at[i, i] = -1.0
            y[i, 20] = -2.0
            y[23, 20] = -3.0
    """
    x = whole(rng, (24, 24), np.float32, 1, 99)
    y = x.copy()
    np.fill_diagonal(y, -1)
    y[:, 20], y[23, 20] = -2, -3
    return dict(source=source, args=dict(x=x), expect=dict(y=y))


@case()
def plus_equals_on_a_tensor_is_not_atomic(rng):
    source = """
        @grid(1)
        kernel k(index: i32[200], y: inout i32[N], once: inout i32[]):
            y[index[:]] += 10
            once[] += 1
    """
    index, y = 2 * whole(rng, 200, np.int32, 0, 9), whole(rng, 20, np.int32)
    expect = dict(y=y + 10 * np.isin(np.arange(20), index), once=np.array(42))
    return dict(source=source, args=dict(index=index, y=y, once=np.array(41, np.int32)), expect=expect)


@case()
def a_kernel_given_one_view_twice_keeps_program_order(rng):
    source = """
        @grid(P)
        kernel twice(source: i32[P, 40], target: out i32[P, 40]):
            p = program_id(0)
            target[p, :] = source[p, :] + 1
            target[p, :] = 2 * source[p, 39 - arange(40)]

        func f(x: inout i32[P, 40]):
            twice(x, x)
    """
    x = whole(rng, (3, 40), np.int32, 1, 99)
    return dict(source=source, entry="f", args=dict(x=x), expect=dict(x=2 * (x[:, ::-1] + 1)))


@case()
def a_func_given_one_view_twice_reads_a_copy(rng):
    source = """
        func mirror(source: i32[N, N], target: out i32[N, N], total: out i32[N]):
            target[...] = source.T + 1
            total[...] = sum(source, axis=1)

        func f(x: inout i32[N, N], total: out i32[N]):
            mirror(x, x, total)
    """
    x = whole(rng, (150, 150), np.int32, 1, 99)
    return dict(source=source, entry="f", args=dict(x=x), expect=dict(x=x.T + 1, total=x.sum(1)))


@case()
def a_func_reads_a_value_before_it_assigns_it(rng):
    source = """
        func f(x: inout i32[N]):
            x[1:] = x[:-1] + x[1:]
    """
    x = whole(rng, 5000, np.int32, 1, 99)
    return dict(source=source, args=dict(x=x), expect=dict(x=np.convolve(x, [1, 1])[:5000]))


# Atomics


@case(*warps(1, 4, 8))
def atomics_on_small_tiles_act_once(rng):
    source = """
        @grid(3)
        kernel k(x: i32[32, 32], one: inout i32[], few: inout i32[5], sums: inout i32[32]):
            atomic_add(one[], 1)
            atomic_add(few[:], arange(5).to(i32) + 1)
            atomic_add(sums[:], sum(x[:, :], axis=1))
    """
    x, few, sums = whole(rng, (32, 32), np.int32, 0, 9), whole(rng, 5, np.int32), whole(rng, 32, np.int32)
    expect = dict(one=np.array(10), few=few + 3 * np.arange(1, 6), sums=sums + 3 * x.sum(1))
    return dict(source=source, args=dict(x=x, one=np.array(7, np.int32), few=few, sums=sums), expect=expect)


@case()
def atomic_add_with_repeated_masked_and_outside_indices(rng):
    source = """
        @grid(cdiv(N, 48))
        kernel k(index: i32[N], weight: f32[N], bins: inout f32[B]):
            i = program_id(0) * 48 + arange(48)
            atomic_add(bins[index[i]], weight[i] + 1, mask=(i < N) & (i % 5 != 0))
    """
    index, weight = whole(rng, 130, np.int32, -2, 8), whole(rng, 130, np.float32, 1, 9)
    used = (index >= 0) & (index < 7) & (np.arange(130) % 5 != 0)
    bins = np.bincount(index[used], weight[used] + 1, 7)
    return dict(
        source=source, args=dict(index=index, weight=weight, bins=np.zeros(7, np.float32)), expect=dict(bins=bins)
    )


@case()
def each_atomic_returns_the_old_values(rng):
    source = """
        @grid(1)
        kernel k(v: i32[6], guess: i32[6], x: inout i32[7, 6], old: out i32[7, 6]):
            old[0, :] = atomic_max(x[0, :], v[:])
            old[1, :] = atomic_min(x[1, :], v[:])
            old[2, :] = atomic_and(x[2, :], v[:])
            old[3, :] = atomic_or(x[3, :], v[:])
            old[4, :] = atomic_xor(x[4, :], v[:], order="acq_rel")
            old[5, :] = atomic_xchg(x[5, :], v[:])
            old[6, :] = atomic_cas(x[6, :], guess[:], v[:])
    """
    v, x = whole(rng, 6, np.int32, -99, 99), whole(rng, (7, 6), np.int32, -99, 99)
    guess = x[6] + np.array([0, 1, 0, 0, -1, 1], np.int32)
    new = [np.maximum(x[0], v), np.minimum(x[1], v), x[2] & v, x[3] | v, x[4] ^ v, v, np.where(guess == x[6], v, x[6])]
    return dict(source=source, args=dict(v=v, guess=guess, x=x), expect=dict(x=np.stack(new), old=x))


@case()
def a_lock_guards_a_tile(rng):
    source = """
        @grid(P)
        kernel k(x: i32[P, 160], lock: inout i32[], total: inout i32[160]):
            while atomic_cas(lock[], 0, 1) != 0:
                pass
            total[:] += x[program_id(0), :]
            atomic_xchg(lock[], 0)
    """
    x = whole(rng, (5, 160), np.int32, -99, 99)
    args = dict(x=x, lock=np.array(0, np.int32), total=np.zeros(160, np.int32))
    return dict(source=source, args=args, expect=dict(lock=np.array(0), total=x.sum(0)))


@case(*warps(1, 4))
def programs_take_turns_by_ticket(rng):
    source = """
        @grid(TURNS)
        kernel k(x: i32[TURNS, 8], ticket: inout i32[], serving: inout i32[], state: inout i32[8]):
            mine = atomic_add(ticket[], 1)
            while atomic_add(serving[], 0) != mine:
                pass
            state[:] = (3 * state[:] + x[mine, :]) % 1009
            atomic_add(serving[], 1)
    """
    x, state = whole(rng, (24, 8), np.int32, 0, 99), np.zeros(8, np.int32)
    args = dict(x=x, ticket=np.array(0, np.int32), serving=np.array(0, np.int32), state=state)
    for row in x:
        state = (3 * state + row) % 1009
    return dict(source=source, args=args, expect=dict(state=state, serving=np.array(24)))


# Loops and branches


@case(*stages(1, 2, 3, 4))
def loops_shorter_than_their_pipeline(rng):
    source = """
        @grid(P)
        kernel k(counts: i32[P], table: i32[L], data: f32[R, 32], y: out f32[P, 32]):
            p = program_id(0)
            acc = full([32], 5.0, f32)
            for i in range(counts[p]):
                acc = 2 * acc + data[table[i], :]
            y[p, :] = acc
    """
    counts, table = np.array([0, 1, 2, 3, 5, -2], np.int32), np.array([6, 2, 0, 5, 3], np.int32)
    data, y = whole(rng, (7, 32), np.float32), np.full((6, 32), 5.0)
    for p, count in enumerate(counts):
        for i in range(count):
            y[p] = 2 * y[p] + data[table[i]]
    return dict(source=source, args=dict(counts=counts, table=table, data=data), expect=dict(y=y))


@case(*stages(2, 4))
def product_loops_of_zero_to_five_steps(rng):
    source = """
        @grid(6)
        kernel k[T = f16](a: T[16, K], b: T[K, 16], c: out f32[6, 16, 16]):
            acc = ones([16, 16], f32)
            for start in range(0, 16 * program_id(0), 16):
                ks = start + arange(16)
                acc += a[:, ks] @ b[ks, :]
            c[program_id(0), :, :] = acc
    """
    a, b = whole(rng, (16, 80), np.float32), whole(rng, (80, 16), np.float32)
    c = np.stack([1 + a[:, : 16 * p] @ b[: 16 * p] for p in range(6)])
    return dict(source=source, args=dict(a=bf16(a), b=bf16(b)), defines=dict(T="bf16"), expect=dict(c=c))


@case(*stages(1, 3))
def steps_of_either_sign(rng):
    source = """
        @grid(P)
        kernel k(bounds: int[P, 3], x: int[12, 8], y: out int[P, 8], fixed: out int[P]):
            p = program_id(0)
            acc = zeros([8], int)
            for i in range(bounds[p, 0], bounds[p, 1], bounds[p, 2]):
                acc = 3 * acc + x[i, :]
            y[p, :] = acc
            total = 0
            for j in range(10, 0, -3):
                total += j
            fixed[p] = total
    """
    bounds = [(10, 0, -3), (11, -1, -1), (9, 0, -3), (4, 4, -1), (2, 9, -2), (9, 2, 2), (1, 12, 5), (7, 6, -100)]
    x, y = whole(rng, (12, 8), np.int64, 1, 99), np.zeros((8, 8), np.int64)
    for p, bound in enumerate(bounds):
        for i in range(*bound):
            y[p] = 3 * y[p] + x[i]
    return dict(
        source=source, args=dict(bounds=np.array(bounds, np.int64), x=x), expect=dict(y=y, fixed=np.full(8, 22))
    )


@case(*stages(3))
def break_and_continue_act_on_the_inner_loop(rng):
    source = """
        @grid(1)
        kernel k(code: i32[M, N], x: f32[N, 20], y: out f32[M, 20]):
            for row in range(M):
                acc = zeros([20], f32)
                for i in range(N):
                    v = x[i, :]
                    if code[row, i] == 1:
                        continue
                    elif code[row, i] == 2:
                        break
                    acc += v
                y[row, :] = acc
    """
    code = np.array([[0, 1, 0, 2, 0, 0], [2, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 2]], np.int32)
    x = whole(rng, (6, 20), np.float32, 1, 99)
    taken = (code == 0) & (np.cumsum(code == 2, axis=1) == 0)
    return dict(source=source, args=dict(code=code, x=x), expect=dict(y=wide(taken) @ x))


@case()
def while_on_a_reduced_tile_with_a_swap(rng):
    source = """
        @grid(1)
        kernel k(x: i32[70], y: i32[70], divisor: out i32[70]):
            a, b = x[:], y[:]
            while any(b != 0):
                a, b = where(b != 0, b, a), where(b != 0, a % b, b)
            divisor[:] = a
    """
    x, y = 6 * whole(rng, 70, np.int32, 1, 60), 4 * whole(rng, 70, np.int32, 0, 60)
    return dict(source=source, args=dict(x=x, y=y), expect=dict(divisor=np.gcd(x, y)))


@case()
def early_returns_from_a_kernel_and_a_helper(rng):
    source = """
        def first_above(x, row, limit):
            for i in range(x.shape[1]):
                if x[row, i] > limit:
                    return i
            return x.shape[1]

        @grid(M)
        kernel k(x: i32[M, N], y: inout int[M, 2]):
            row = program_id(0)
            if row == 1:
                return
            place = first_above(x, row, 50)
            y[row, 0] = place
            if place == N:
                return
            y[row, 1] = sum(x[row, arange(16)])
    """
    x = whole(rng, (4, 9), np.int32, 0, 50)
    x[0, [4, 7]], x[1, 2], x[3, 0] = 60, 70, 80
    y = np.array([[4, x[0].sum()], [-1, -1], [9, -1], [0, x[3].sum()]])
    return dict(source=source, args=dict(x=x, y=np.full((4, 2), -1, np.int64)), expect=dict(y=y))


@case()
def and_and_or_short_circuit(rng):
    source = """
        @grid(7)
        kernel k(calls: inout i32[2], y: out i32[7]):
            p = program_id(0)
            a = 2 <= p < 4 and atomic_add(calls[0], 1) >= 0
            b = p < 4 or atomic_add(calls[1], 1) < 0
            y[p] = 1 if a else (2 if not b else 3)
    """
    expect = dict(calls=np.array([2, 3]), y=np.array([3, 3, 1, 1, 2, 2, 2]))
    return dict(source=source, args=dict(calls=np.zeros(2, np.int32)), expect=expect)


@case()
def helpers_constant_branches_and_reused_names(rng):
    source = """
        def exp(v):
            return v + 100

        def twice(f, v, T=i32):
            return T(f(f(v))), v

        @grid(1)
        kernel k[WIDE = true, COUNT = 2, LAST = COUNT - 1](func: i32[4], out: out i32[4]):
            kernel, inout = twice(exp, func[:])
            if WIDE:
                kernel = kernel + zeros([5], i32)
            for i in unroll(COUNT):
                if i == LAST:
                    kernel += inout[i]
            out[:] = kernel
    """
    x = whole(rng, 4, np.int32, 1, 99)
    return dict(source=source, args=dict(func=x), defines=dict(WIDE=False, COUNT=3), expect=dict(out=x + 200 + x[2]))


# Products


@case(*warps(1, 4, 8))
def products_of_tiny_and_odd_shapes(rng):
    source = """
        @grid(1)
        kernel k(a: f16[32, 23], b: f16[23, 32], c: inout f32[6, 32, 32]):
            c[0, :1, :1] = a[:1, :16] @ b[:16, :1]
            c[1, :1, :] = a[:1, :16] @ b[:16, :]
            c[2, :, :1] = a[:, :16] @ b[:16, :1]
            c[3, :8, :8] = a[:8, :16] @ b[:16, :8]
            c[4, :17, :9] = a[:17, :] @ b[:, :9]
            c[5, :3, :5] = a[:3, :1] @ b[:1, :5]
    """
    a, b, c = whole(rng, (32, 23), np.float16), whole(rng, (23, 32), np.float16), np.full((6, 32, 32), 0.5, np.float32)
    want = c.copy()
    for i, (m, k, n) in enumerate([(1, 16, 1), (1, 16, 32), (32, 16, 1), (8, 16, 8), (17, 23, 9), (3, 1, 5)]):
        want[i, :m, :n] = wide(a[:m, :k]) @ wide(b[:k, :n])
    return dict(source=source, args=dict(a=a, b=b, c=c), expect=dict(c=want))


MATMUL = """
    @grid(cdiv(M, 64), cdiv(N, 32))
    kernel matmul[T = f16](a: T[M, K], b: T[K, N], c: out f32[M, N]):
        rows = program_id(0) * 64 + arange(64)
        cols = program_id(1) * 32 + arange(32)
        acc = zeros([64, 32], f32)
        for k in range(0, K, 32):
            ks = k + arange(32)
            acc += a[rows, ks] @ b[ks, cols]
        c[rows, cols] = acc
"""


@case()
def matmul_with_odd_row_pitches(rng):
    a, b = bf16(rng.normal(size=(40, 63))), bf16(rng.normal(size=(63, 35)))
    expect = dict(c=wide(a) @ wide(b))
    return dict(source=MATMUL, args=dict(a=a, b=b), defines=dict(T="bf16"), expect=expect, tolerance=1e-5)


@case()
def matmul_over_an_empty_inner_axis(rng):
    args = dict(a=np.zeros((4, 0), np.float16), b=np.zeros((0, 4), np.float16))
    return dict(source=MATMUL, args=args, expect=dict(c=np.zeros((4, 4))))


@case()
def products_of_transposed_operands(rng):
    source = """
        @grid(1)
        kernel k(a: f16[32, 64], b: f16[16, 32], c: out f32[64, 16], gram: out f32[16, 16]):
            right = b[:, :]
            c[:, :] = a[:, :].T @ right.T
            gram[:, :] = right @ right.T
    """
    a, b = whole(rng, (32, 64), np.float16), whole(rng, (16, 32), np.float16)
    return dict(source=source, args=dict(a=a, b=b), expect=dict(c=wide(a).T @ wide(b).T, gram=wide(b) @ wide(b).T))


@case(*warps(4, 8))
def a_product_meets_a_loaded_row_scale(rng):
    source = """
        @grid(1)
        kernel k(a: f16[64, 32], b: f16[32, 64], scale: f32[64], c: out f32[64, 64], top: out f32[64]):
            p = a[:, :] @ b[:, :]
            s = scale[:]
            c[:, :] = s[:, None] * p + p
            top[:] = maximum(max(p, axis=1), 10 * s)
    """
    a, b, scale = whole(rng, (64, 32), np.float16), whole(rng, (32, 64), np.float16), whole(rng, 64, np.float32, -9, 9)
    p = wide(a) @ wide(b)
    expect = dict(c=scale[:, None] * p + p, top=np.maximum(p.max(1), 10 * scale))
    return dict(source=source, args=dict(a=a, b=b, scale=scale), expect=expect)


@case()
def a_product_is_the_right_operand_of_another(rng):
    source = """
        @grid(1)
        kernel k(a: f16[24, 16], b: f16[16, 16], c: f16[16, 40], y: out f32[24, 40]):
            y[:, :] = a[:, :] @ f16(b[:, :] @ c[:, :])
    """
    a, b, c = (whole(rng, shape, np.float16) for shape in ((24, 16), (16, 16), (16, 40)))
    return dict(source=source, args=dict(a=a, b=b, c=c), expect=dict(y=wide(a) @ wide(b) @ wide(c)))


@case()
def f32_products_keep_every_bit(rng):
    source = """
        @grid(1)
        kernel k(a: f32[32, 32], shuffle: f32[32, 32], left: out f32[32, 32], right: out f32[32, 32]):
            left[:, :] = a[:, :] @ shuffle[:, :]
            right[:, :] = dot(shuffle[:, :], a[:, :])
    """
    a, order = rng.uniform(1, 2, (32, 32)).astype(np.float32), rng.permutation(32)
    expect = dict(left=a[:, np.argsort(order)], right=a[order])
    return dict(source=source, args=dict(a=a, shuffle=np.eye(32, dtype=np.float32)[order]), expect=expect)


@case()
def i8_products_with_broadcast_batches(rng):
    source = """
        @grid(1)
        kernel k(a: i8[2, 1, 5, 40], b: i8[3, 40, 6], c: out i32[2, 3, 5, 6]):
            c[...] = a[...] @ b[...]
    """
    a, b = whole(rng, (2, 1, 5, 40), np.int8, -128, 127), whole(rng, (3, 40, 6), np.int8, -128, 127)
    return dict(source=source, args=dict(a=a, b=b), expect=dict(c=wide(a) @ wide(b)))


# Tiles whose extents are not powers of two


@case(*warps(1, 8))
def reductions_see_no_padding(rng):
    source = """
        @grid(1)
        kernel k(x: f32[3, 5, 7], top: out f32[3, 7], low: out f32[3, 5], total: out f32[1, 5, 1],
                 product: out f32[5, 7], average: out f32[], negative: out bool[]):
            v = x[...]
            top[...] = max(v, axis=1)
            low[...] = min(-v, axis=-1)
            total[...] = sum(v + 100, axis=[0, 2], keepdims=true)
            product[...] = prod(v, axis=0)
            average[] = mean(v)
            negative[] = all(v < 0)
    """
    x = whole(rng, (3, 5, 7), np.float32, -30, -1)
    expect = dict(top=x.max(1), low=(-x).min(-1), total=(x + 100).sum((0, 2), keepdims=True), product=x.prod(0))
    expect.update(average=np.array(wide(x).mean()), negative=np.array(True))
    return dict(source=source, args=dict(x=x), expect=expect, tolerance=1e-6)


@case()
def scans_along_odd_axes(rng):
    source = """
        def then(left, right):
            a, b = left
            c, d = right
            return a * c, b * c + d

        def larger(left, right):
            return maximum(left, right)

        @grid(1)
        kernel k(gain: i32[3, 45], x: i32[3, 45], y: out i32[4, 3, 45]):
            v = x[:, :]
            y[0, :, :] = cumsum(v)
            y[1, :, :] = cumprod(v, axis=0)
            y[2, :, :] = scan(v, larger, reverse=true)
            gains, state = scan((gain[:, :], v), then, axis=1)
            y[3, :, :] = state
    """
    gain, x = rng.choice([-1, 1], (3, 45)).astype(np.int32), whole(rng, (3, 45), np.int32, -99, -1)
    state = x.copy()
    for i in range(1, 45):
        state[:, i] += gain[:, i] * state[:, i - 1]
    y = np.stack([x.cumsum(1), x.cumprod(0), np.maximum.accumulate(x[:, ::-1], axis=1)[:, ::-1], state])
    return dict(source=source, args=dict(gain=gain, x=x), expect=dict(y=y))


@case()
def tiles_are_sliced_joined_and_reshaped(rng):
    source = """
        @grid(1)
        kernel k(x: i32[6, 10], joined: out i32[6, 7], woven: out i32[6, 10], turned: out i32[5, 3, 4], row: out i32[10]):
            t = x[:, :]
            joined[...] = concat([t[:, -3:], t[:, 1:8:2]], axis=1)
            woven[...] = reshape(stack([t[:, 1::2], t[:, ::2]], axis=2), [6, 10])
            turned[...] = permute(reshape(t, [3, 4, 5]), [2, 0, 1])
            row[:] = flip(t[-2, :], axis=0)
    """
    x = rng.permutation(60).reshape(6, 10).astype(np.int32)
    expect = dict(joined=x[:, [7, 8, 9, 1, 3, 5, 7]], woven=x[:, np.arange(10) ^ 1], row=x[4, ::-1])
    expect.update(turned=x.reshape(3, 4, 5).transpose(2, 0, 1))
    return dict(source=source, args=dict(x=x), expect=expect)


@case()
def tiles_take_run_time_subscripts(rng):
    source = """
        @grid(1)
        kernel k(x: f32[5, 11], index: i32[6], rows: out f32[7, 11], picked: out f32[5, 6]):
            t = x[:, :] + 100
            for i in range(index[0], 6):
                rows[i + 1, :] = t[i, :]
            picked[:, :] = t[:, index[:]]
    """
    x, index = whole(rng, (5, 11), np.float32, 1, 99), np.array([-1, 10, 0, 11, 4, 15], np.int32)
    picked = np.where((index >= 0) & (index < 11), x[:, index % 11] + 100, 0)
    expect = dict(rows=np.pad(x + 100, ((1, 1), (0, 0))), picked=picked)
    return dict(source=source, args=dict(x=x, index=index), expect=expect)


# Strides, sizes and grids

ADD_ROW = """
    @grid(cdiv(M, 8), cdiv(N, 16))
    kernel add_row(x: f32[M, N], row: f32[N], y: out f32[M, N], programs: inout i32[]):
        rows = program_id(0) * 8 + arange(8)
        cols = program_id(1) * 16 + arange(16)
        y[rows, cols] = x[rows, cols] + row[cols]
        atomic_add(programs[], 1)
"""


@case()
def fortran_order_input(rng):
    x, row = np.asfortranarray(whole(rng, (12, 20), np.float32, -99, 99)), whole(rng, 20, np.float32)
    args = dict(x=x, row=row, programs=np.array(0, np.int32))
    return dict(source=ADD_ROW, args=args, expect=dict(y=x + row, programs=np.array(4)))


@case()
def an_empty_grid_does_nothing(rng):
    args = dict(x=np.zeros((0, 20), np.float32), row=whole(rng, 20, np.float32), programs=np.array(0, np.int32))
    return dict(source=ADD_ROW, args=args, expect=dict(y=np.zeros((0, 20)), programs=np.array(0)))


@case(*warps(1))
def second_grid_axis_past_65535(rng):
    source = """
        @grid(1, N)
        kernel k(y: inout i32[N]):
            y[program_id(1)] = program_id(1) + num_programs(1) + program_id(0)
    """
    return dict(source=source, args=dict(y=np.zeros(65600, np.int32)), expect=dict(y=np.arange(65600) + 65600))


@case()
def index_arithmetic_has_64_bits(rng):
    source = """
        @grid(3)
        kernel k(x: f32[N], pitch: i32, offsets: out int[3, 4], back: out f32[3, 4], far: out f32[3, 4]):
            p = program_id(0)
            offset = (p + 65535) * pitch + arange(4)
            offsets[p, :] = offset
            back[p, :] = x[offset % pitch + offset // pitch - 65535]
            far[p, :] = x[p * 0x100000000 + arange(4)]
    """
    x, p, i = whole(rng, 8, np.float32, 1, 99), np.arange(3, dtype=np.int64)[:, None], np.arange(4)
    expect = dict(offsets=(p + 65535) * 40000 + i, back=x[p + i], far=np.where(p == 0, x[:4], 0))
    return dict(source=source, args=dict(x=x, pitch=40000), expect=expect)


DIMENSION_TYPE = """
    @grid(1)
    kernel k(x: i32[N], y: out i64[2, 4]):
        y[0, :] = x[:4] * N
        y[1, :] = x[:4] * x.shape[0]
"""


@case()
def a_dimension_is_an_int(rng):
    x = whole(rng, 6, np.int32, 2**30, 2**31 - 1)
    return dict(source=DIMENSION_TYPE, args=dict(x=x), expect=dict(y=np.stack([6 * wide(x[:4])] * 2)))


@case()
def a_defined_dimension_is_still_an_int(rng):
    x = whole(rng, 6, np.int32, 2**30, 2**31 - 1)
    return dict(
        source=DIMENSION_TYPE, args=dict(x=x), defines=dict(N=6), expect=dict(y=np.stack([6 * wide(x[:4])] * 2))
    )


@case()
def a_defined_dimension_sizes_a_tile(rng):
    source = """
        @grid(M)
        kernel k(x: i32[M, N], y: out i32[M, N]):
            y[program_id(0), :] = cumsum(x[program_id(0), :]) + arange(N)
    """
    x = whole(rng, (3, 21), np.int32)
    return dict(source=source, args=dict(x=x), defines=dict(N=21), expect=dict(y=x.cumsum(1) + np.arange(21)))


PLAIN_SUM = """
    func f(x: i32[M, N], y: i32[K, N]) -> i32[M, N]:
        return x + y
"""


@case()
def extents_that_happen_to_be_equal_do_not_broadcast(rng):
    return dict(
        source=PLAIN_SUM,
        args=dict(x=whole(rng, (3, 5), np.int32), y=whole(rng, (3, 5), np.int32)),
        error=[],
        error_line=2,
    )


@case()
def an_extent_that_happens_to_be_one_does_not_broadcast(rng):
    return dict(
        source=PLAIN_SUM,
        args=dict(x=whole(rng, (3, 5), np.int32), y=whole(rng, (1, 5), np.int32)),
        error=[],
        error_line=2,
    )


@case()
def an_extent_defined_as_one_broadcasts(rng):
    x, y = whole(rng, (3, 5), np.int32), whole(rng, (1, 5), np.int32)
    return dict(source=PLAIN_SUM, args=dict(x=x, y=y), defines=dict(K=1), expect=dict(result=x + y))


@case()
def provably_equal_extents_broadcast(rng):
    source = """
        func f(a: i32[M], b: i32[N], both: i32[N + M], pair: i32[2 * M]) -> (i32[M + N], i32[M]):
            return concat([a, b], axis=0) + both, pair[:M] * pair[M:] + both[N:]
    """
    a, b, both, pair = (whole(rng, n, np.int32, -99, 99) for n in (13, 40, 53, 26))
    expect = dict(result0=np.concatenate([a, b]) + both, result1=pair[:13] * pair[13:] + both[40:])
    return dict(source=source, args=dict(a=a, b=b, both=both, pair=pair), expect=expect)


# Random numbers


@case()
def random_numbers_depend_on_seed_and_index_alone(rng):
    source = """
        @grid(1)
        kernel k(seed: int, holds: out bool[5]):
            flat = rand(seed, arange(240))
            block = rand(seed, arange(12)[:, None] * 20 + arange(20)[None, :])
            holds[0] = all(reshape(flat, [12, 20]) == block)
            holds[1] = rand(seed, seed - 1200) == flat[34]
            holds[2] = all((flat >= 0) & (flat < 1))
            holds[3] = abs(mean(flat) - 0.5) < 0.15
            holds[4] = sum(flat == rand(seed + 1, arange(240))) < 3
    """
    return dict(source=source, args=dict(seed=1234), expect=dict(holds=np.ones(5, bool)))


def philox(seed, index):
    """The four words of Philox4x32-10 (Salmon and others, 2011), for a 64-bit key and a 64-bit counter."""
    k1, k0 = divmod(seed, 2**32)
    (c1, c0), c2, c3 = divmod(index, 2**32), 0, 0
    for _ in range(10):
        (high0, low0), (high2, low2) = divmod(0xD2511F53 * c0, 2**32), divmod(0xCD9E8D57 * c2, 2**32)
        c0, c1, c2, c3 = high2 ^ c1 ^ k0, low2, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return c0, c1, c2, c3


assert philox(0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8), "Random123's known answer"


@case()
def random_numbers_are_philox_bit_for_bit(rng):
    source = """
        @grid(S)
        kernel k(seeds: int[S], indices: int[6], words: out int[S, 6], uniform: out f32[S, 6]):
            s = program_id(0)
            words[s, :] = randint(seeds[s], indices[:])
            uniform[s, :] = rand(seeds[s], indices[:])
    """
    seeds, indices = [0, 1, 2**32, 0x0123456789ABCDEF], [0, 1, 2, 2**32 - 1, 2**32, 0x7EDCBA9876543210]
    words = np.array([[philox(seed, index)[0] for index in indices] for seed in seeds], np.int64)
    args = dict(seeds=np.array(seeds, np.int64), indices=np.array(indices, np.int64))
    return dict(source=source, args=args, expect=dict(words=words, uniform=(words >> 8) / 2**24))
