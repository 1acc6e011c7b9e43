"""A func's subscripts stay inside their axes, unless the program says what lies outside; and no write is lost."""

import numpy as np
from case import Case

X = np.arange(1, 6, dtype=np.float32)
TABLE = np.arange(1, 21, dtype=np.float32).reshape(5, 4)
GOOD, BAD, NEGATIVE = np.int32([4, 0, 2]), np.int32([4, 5, 2]), np.int32([4, -1, 2])


def case(name, signature, body, args, expect=None, error=None, line=None):
    source = f"func f{signature}:\n" + "".join(f"    {each}\n" for each in body.split("; "))
    expect = expect if isinstance(expect, dict) else {} if expect is None else {"result": np.asarray(expect)}
    return Case(f"bounds_{name}", source, args, expect, error=error, error_line=line)


def of_a_vector(name, body, n, expect=None, **more):
    return case(name, "(x: f32[N], n: int) -> f32[]", body, dict(x=X, n=n), expect, **more)


def into_a_vector(name, body, n, expect=None, **more):
    return case(name, "(x: inout f32[N], n: int)", body, dict(x=X, n=n), expect and {"x": np.float32(expect)}, **more)


def of_a_table(name, body, ids, expect=None, line=None):
    error = ["leaves axis"] if expect is None else None
    return case(name, "(t: f32[V, 4], i: i32[M]) -> f32[M]", body, dict(t=TABLE, i=ids), expect, error, line)


def into_a_table(name, body, ids, expect=None):
    error = ["leaves axis", "case.tile:2"] if expect is None else None
    return case(
        name, "(x: inout f32[N], i: i32[M])", body, dict(x=X, i=ids), expect and {"x": np.float32(expect)}, error
    )


CASES = [
    of_a_vector("slice_inside", "return sum(x[1:n])", 5, 14.0),
    of_a_vector("slice_past_the_end", "return sum(x[1:n])", 6, error=["min(n, N)", "pad", "line 2", "5"]),
    of_a_vector("slice_before_the_start", "return sum(x[N - n:])", 6, error=["max(0, N - n)", "pad"]),
    of_a_vector("stepped_slice_whose_last_element_is_inside", "return sum(x[0:n:2])", 6, 9.0),
    of_a_vector("empty_slice_anywhere", "return sum(x[n:n])", 9, 0.0),
    of_a_vector("scalar_past_the_end", "return x[n]", 5, error=["min(n, N - 1)"]),
    of_a_vector("scalar_below_zero", "return x[n - 1]", 0, error=["max(0, n - 1)"]),
    of_a_vector("slice_of_a_value", "return sum((x * 2)[:n])", 6, error=["pad"]),
    of_a_vector("slice_that_always_leaves", "y = x * 2; return sum(y[1:N + 1])", 0, error=["pad", "line 3"]),
    of_a_vector("slice_under_load", "return sum(load(x[:n], other=100))", 7, 215.0),
    of_a_vector("scalar_on_the_side_that_is_not_chosen", "return x[n] if n < N else f32(-1)", 5, -1.0),
    of_a_vector("positions_pad_with_zeros", "return sum(x[arange(N) - n])", 2, 6.0),
    of_a_vector("pad_with_zeros", "return sum(pad(x, [(n, 1)]) * arange(N + n + 1))", 2, 70.0),
    of_a_vector("pad_with_a_value", "return sum(pad(x, [(1, n)], value=10))", 2, 45.0),
    of_a_vector("pad_by_less_than_nothing", "return sum(pad(x, [(n, 0)]))", -1, error=["negative"]),
    into_a_vector("store_past_the_end", "x[n:n + 2] = 0", 4, error=["min(n + 2, N)"]),
    into_a_vector("atomic_past_the_end", "atomic_add(x[n], 1)", 5, error=["leaves axis"]),
    into_a_vector("store_that_says_so", "store(x[n:n + 2], 0)", 4, [1, 2, 3, 4, 0]),
    of_a_table("tokens", "return sum(t[i, :], axis=1)", GOOD, [74, 10, 42]),
    of_a_table("bad_token", "return sum(t[i, :], axis=1)", BAD, line=2),
    of_a_table("negative_token", "return t[i, 0]", NEGATIVE, line=2),
    of_a_table("bad_token_after_arithmetic", "j = i * 2 - 1; return t[j, 0]", GOOD, line=3),
    of_a_table("bad_token_of_a_value", "return (t * 2)[i, 0]", BAD, line=2),
    of_a_table("bad_token_before_a_product", "return sum(f16(t[i, :]) @ f16(t.T), axis=1)", BAD, line=2),
    of_a_table("bad_token_in_take_along", "return take_along(t[:, 0], i)", BAD, line=2),
    of_a_table("bad_scalar_from_a_tensor", "return t[i[1], 0] + i", BAD, line=2),
    of_a_table("bad_start_from_a_tensor", "return sum(t[i[0]:i[0] + 2, :]) + i", GOOD, line=2),
    of_a_table("bad_token_under_load", "return load(t[i, 0], other=-1)", BAD, [17, -1, 9]),
    of_a_table("bad_token_that_is_not_chosen", "return where(i >= V, -1, 2 * t[i, 0] + 1)", BAD, [35, -1, 19]),
    of_a_table(
        "bad_row_that_is_not_chosen", "return sum(where((i < V)[:, None], t[i, :], 0), axis=1)", BAD, [74, 0, 42]
    ),
    of_a_table("bad_token_that_is_chosen", "return where(i > 0, t[i, 0], 0)", BAD, line=2),
    of_a_table("bad_token_with_a_second_use", "y = t[i, 0]; return where(i < V, y, 0) + y", BAD, line=2),
    of_a_table("bad_token_that_reaches_a_sum", "return where(i < V, t[i, 0] - sum(t[i, 0]), 0)", BAD, line=2),
    of_a_table("positions_into_tokens", "return f32(i - i[arange(M) - 1])", GOOD, [4, -4, 2]),
    into_a_table("scatter", "x[i] = 0", GOOD, [0, 2, 0, 4, 0]),
    into_a_table("bad_scatter", "x[i] = 0", BAD),
    into_a_table("bad_atomic", "atomic_add(x[i], 1)", NEGATIVE),
    into_a_table("bad_atomic_that_is_masked", "atomic_add(x[i], 1, mask=i >= 0)", NEGATIVE, [1, 2, 4, 4, 6]),
    into_a_table("bad_scatter_under_store", "store(x[i], 0)", BAD, [1, 2, 0, 4, 0]),
    case(
        "subscripts_of_other_lengths_give_a_block",
        "(t: f32[V, 4], i: i32[M]) -> f32[M, 2]",
        "return t[i, arange(2)]",
        dict(t=TABLE, i=GOOD),
        TABLE[GOOD, :2],
    ),
    case(
        "pad_on_two_axes",
        "(t: i8[V, 4]) -> i8[V + 3, 5]",
        "return pad(t, [(1, 2), (0, 1)], -7)",
        dict(t=TABLE.astype(np.int8)),
        np.pad(TABLE.astype(np.int8), [(1, 2), (0, 1)], constant_values=-7),
    ),
    case(
        "assert_on_elements",
        "(x: f32[N]) -> f32[N]",
        'assert all(x < 5), "too large"; return x',
        dict(x=X),
        None,
        ["too large"],
        2,
    ),
    Case(
        "bounds_assert_in_a_kernel",
        """
        @grid(N)
        kernel f(x: f32[N], y: out f32[N]):
            assert x[program_id(0)] < 5, "too large"
            y[program_id(0)] = 1
        """,
        dict(x=X),
        error=["too large"],
        error_line=3,
    ),
    Case(
        "bounds_kernels_cross_subscripts_and_overhang",
        """
        @grid(1)
        kernel f(t: f32[V, 4], i: i32[3], y: out f32[3, 4]):
            y[:, :3] = t[i[:], arange(3)]
            y[:, 3] = t[3:6, 0]
        """,
        dict(t=TABLE, i=BAD),
        {"y": np.float32([[17, 18, 19, 13], [0, 0, 0, 17], [9, 10, 11, 0]])},
    ),
    Case(
        "update_of_a_row_that_is_lost",
        """
        def step(p, g):
            p -= 0.5 * g

        func f(w: inout f32[2, N], g: f32[N]):
            step(w[0, :], g)
        """,
        dict(w=TABLE[:2], g=TABLE[0]),
        error=["would not write to `w`"],
        error_line=2,
    ),
    Case(
        "update_of_a_bare_name_that_is_used",
        """
        def stepped(p, g):
            p -= 0.5 * g
            return p

        func f(p: inout f32[N], g: f32[N]) -> f32[N]:
            return stepped(p, g)
        """,
        dict(p=X, g=X),
        {"p": X, "result": X / 2},
    ),
]
