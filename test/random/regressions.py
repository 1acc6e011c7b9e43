"""The faults that random programs have found, each reduced to a case for conformance/run.py."""

import numpy as np
from case import Case

SQUARE = np.float32(np.random.default_rng(0).integers(-4, 5, (37, 37)))


def rows_and_columns_in_turn(x):
    x = x - x.mean(0, keepdims=True)
    x = x - x.max(1, keepdims=True)
    x = x + x.T
    return (x / np.sqrt((x * x).mean(1, keepdims=True) + 0.5)).max(0)


CASES = [
    Case(
        "a_reshape_whose_open_extent_is_divided_by_a_sum",
        """
        func joined(x: f32[N, M], y: f32[M, M]) -> f32[M]:
            return sum(concat([x, y]).reshape(N + M, -1) * y[0], axis=0)
        """,
        dict(x=SQUARE[:5], y=SQUARE),
        dict(result=(SQUARE[:5].sum(0) + SQUARE.sum(0)) * SQUARE[0]),
    ),
    Case(
        "a_reduction_of_what_is_the_same_all_along_its_axis",
        """
        func same(x: f32[B, 64, N]) -> f32[N, B, 64]:
            s = broadcast_to(x[None, ...], [N, B, 64, N])
            return sum(s - max(s, axis=0, keepdims=true) + s, axis=3)
        """,
        dict(x=np.resize(SQUARE, (2, 64, 17))),
        dict(result=np.stack([np.resize(SQUARE, (2, 64, 17)).sum(2)] * 17)),
    ),
    Case(
        "loops_along_two_axes_that_each_need_the_other",
        """
        func turns(x: f32[M, M]) -> f32[M]:
            a = x - mean(x, axis=0, keepdims=true)
            b = a - max(a, axis=1, keepdims=true)
            c = b + b.T
            return max(c * rsqrt(mean(c * c, axis=1, keepdims=true) + 0.5), axis=0)
        """,
        {"x": SQUARE},
        {"result": rows_and_columns_in_turn(np.float64(SQUARE))},
        1e-4,
    ),
    Case(
        "unsigned_sum_that_is_kept_and_sorted",
        """
        func both(x: u32[N], y: f32[M]) -> (u32[M, N], u32[M]):
            total = sum(x)
            return broadcast_to(total, [M, N]), sort(broadcast_to(total, [M]))
        """,
        {"x": np.uint32([2**31, 5]), "y": np.zeros(3, np.float32)},
        {"result0": np.full((3, 2), 2**31 + 5, np.uint32), "result1": np.full(3, 2**31 + 5, np.uint32)},
    ),
    Case(
        "scalar_16_bit_float_to_f8",
        """
        @grid(1)
        kernel narrow(x: f32[N], y: out f8e5m2[N], z: out f8e4m3[N]):
            for i in range(N):
                y[i] = bf16(x[i])
                z[i] = f16(x[i])
        """,
        {"x": np.float32([1.125, -3.3, 60000])},
        {"y": np.float32([1, -3.5, 57344]), "z": np.float32([1.125, -3.25, 448])},
    ),
    Case(
        "negated_comparison_to_each_float",
        """
        func negated(x: i32[N]) -> (bf16[N], f16[N], f32[N], f64[N]):
            return -(x == 0), -(x == 1), -(x == 2), -(x == 3)
        """,
        {"x": np.arange(4)},
        {f"result{i}": -np.eye(4)[i] for i in range(4)},
    ),
    Case(
        "print_beside_a_producer",
        """
        @grid(1)
        kernel square(x: f16[64, 64], y: out f32[64, 64]):
            print("squaring")
            y[...] = x[...] @ x[...]
        """,
        {"x": np.eye(64, k=1, dtype=np.float16)},
        {"y": np.eye(64, k=2)},
    ),
    Case(
        "row_masked_by_a_huge_finite_score",
        """
        func attend(q: f16[S, 24], k: f16[L, 24], v: f16[L, 64]) -> f32[S, 64]:
            s = where(arange(L)[None, :] < arange(S)[:, None], q @ k.T, -1e30)
            e = exp2((s - max(s, axis=1, keepdims=true)) * 1.442695)
            return f16(e) @ v / sum(e, axis=1, keepdims=true)
        """,
        {"q": np.ones((1, 24)), "k": np.ones((1, 24)), "v": np.arange(64.0)[None]},
        {"result": np.arange(64.0)[None]},
        1e-5,
    ),
    Case(
        "terms_added_after_a_huge_maximum_has_cancelled",
        """
        func after(x: f32[M], b: f32[M]) -> (f32[], f32[], f32[], f32[]):
            top = max(x)
            logged = sum(exp(log_softmax(x)))
            return logged, sum(exp(x - top + b)), sum(exp(x - top + 2)), sum(exp(1 - (top - x)))
        """,
        {"x": np.full(70001, -1e30, np.float32), "b": np.full(70001, -1, np.float32)},
        {f"result{i}": np.array(each) for i, each in enumerate([1, *(70001 * np.exp([-1, 2, 1]))])},
        1e-4,
    ),
    Case(
        "zero_shared_by_an_operand_and_a_load",
        """
        @grid(1)
        kernel late(a: f32[64, 1], b: f16[64, 24], ids: i32[N], v: f16[64, 64], y: out f32[64, 64]):
            scores = f16(broadcast_to(a[:, :], [64, 24])) @ b[:, :].T
            y[:, :] = f16(where(ids[arange(64)][None, :] > 0, scores, 0)) @ v[:, :]
        """,
        {"a": np.ones((64, 1)), "b": np.ones((64, 24)), "ids": np.arange(5), "v": np.ones((64, 64))},
        {"y": np.full((64, 64), 96.0)},
    ),
]
