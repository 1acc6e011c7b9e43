"""Programs and references that the tests share."""

import importlib
import importlib.util
import os
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import tile

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

PROGRAMS = """
@grid(cdiv(N, 64))
kernel affine[T = f32, SQUARE = false](x: T[N], y: out T[N], gain: f32 = 1, bias: T[N] = None):
    i = program_id(0) * 64 + arange(64)
    value = gain * (x[i] * x[i] if SQUARE else x[i])
    y[i] = value if bias is None else value + bias[i]

@grid(cdiv(N, 64))
kernel accumulate(x: f32[N], total: inout f32[N]):
    i = program_id(0) * 64 + arange(64)
    total[i] += x[i]

@grid(cdiv(n, 64))
kernel head(x: f32[N], n: int, y: out f32[n]):
    assert n <= N, "the head is no longer than the whole"
    i = program_id(0) * 64 + arange(64)
    y[i] = x[i]

@grid(cdiv(n, 64))
kernel count[T = i32](n: int, y: out T[n]):
    i = program_id(0) * 64 + arange(64)
    y[i] = T(i)

@tune(BLOCK = [64, 128, 3000])
@grid(cdiv(N, BLOCK))
kernel negate[T = f32, BLOCK = 32](x: T[N], y: out T[N]):
    assert BLOCK < 1000
    i = program_id(0) * BLOCK + arange(BLOCK)
    y[i] = -x[i]

@grid(1)
kernel twice_over(x: f32[8], total: inout f32[8]):
    "Its second read of `x` follows a write to `total`."
    total[:] += x[:]
    total[:] += x[:]

func moments(x: f32[M, N]) -> (f32[N], f32[]):
    return sum(x, axis=0), sum(x * x)

func cube(a: f32[N, N]) -> f32[N, N]:
    "Needs a workspace."
    return (a @ a) @ a
"""


def programs(**options):
    return tile.compile(PROGRAMS, "programs.tile", **options)


def example(name, **options):
    return tile.load(EXAMPLES / f"{name}.tile", **options)


def require(name):
    if not importlib.util.find_spec(name):
        raise unittest.SkipTest(f"{name} is not installed")
    return importlib.import_module(name)


def run_python(*words, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    subprocess.run([sys.executable, "-B", *words], env=environment, check=True)


def randn(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def attention_inputs(dtype=np.float16):
    return [randn(1, 2, 70, 64, dtype=dtype, seed=seed) for seed in range(3)]


def attention(q, k, v, causal):
    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def assert_close(found, wanted, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(found, np.float64), wanted, rtol=tolerance, atol=tolerance)
