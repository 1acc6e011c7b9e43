"""Calls under JAX's transformations."""

import os
import unittest

import numpy as np
import tile
from common import assert_close, attention, attention_inputs, example, programs, randn, require

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = require("jax")
jnp = jax.numpy

SOURCE = """
    func layer[SQUARE = false](x: f32[M, K], w: f32[K, N], rows: i32[R], gain: f32 = 1, b: f32[N] = None) -> f32[R, N]:
        y = gain * tanh(x[rows] @ w)
        y = y * y if SQUARE else y
        return y if b is None else y + b

    func roots(x: f32[N]) -> (f32[N], i32[], f32[N]):
        return sqrt(x), i32(argmax(x)), x * x
"""


def layer(x, w, rows, gain=1, b=0, SQUARE=False):
    y = gain * jnp.tanh(jnp.matmul(x[rows], w, precision="highest"))
    return (y * y if SQUARE else y) + b


class Traced(unittest.TestCase):
    module, kernels = tile.compile(SOURCE), programs()

    def test_jit(self):
        inputs = [jnp.asarray(each, "bfloat16") for each in attention_inputs()]
        attend = example("attn").attention
        o = jax.jit(lambda q, k, v: attend(q, k, 2 * v, CAUSAL=True) / 2)(*inputs)
        self.assertEqual(o.dtype, jnp.bfloat16)
        assert_close(o, attention(*map(np.asarray, inputs), True), 3e-2)

    def test_workspace_loops_and_vmap(self):
        a = randn(3, 21, 21) / 4
        assert_close(jax.vmap(self.kernels.cube)(jnp.asarray(a)), a @ a @ a)
        _, (sums, squares) = jax.lax.scan(lambda _, each: (None, self.kernels.moments(each)), None, a)
        assert_close(sums, a.sum(1))
        assert_close(squares, (a * a).sum((1, 2)))

    def test_gradients(self):
        x, w, b, rows = jnp.asarray(randn(9, 13)), jnp.asarray(randn(13, 7)), randn(7), np.int32([3, 0, 3, 8, 1])
        for wanted, keywords in [((0, 1), dict(gain=0.5, SQUARE=True)), ((1,), dict(b=b))]:
            ours, theirs = (
                jax.value_and_grad(
                    lambda x, w, f=f, keywords=keywords: jnp.sin(f(x, w, rows, **keywords)).sum(), wanted
                )
                for f in (self.module.layer, layer)
            )
            for transform in (lambda f: f, jax.jit):
                jax.tree.map(assert_close, transform(ours)(x, w), theirs(x, w))

    def test_an_unused_result_passes_nothing_back(self):
        x = jnp.arange(5.0)
        assert_close(jax.grad(jax.checkpoint(lambda x: self.module.roots(x)[2].sum()))(x), 2 * x)

    def test_refusals(self):
        x, affine = jnp.asarray(randn(8)), self.kernels.affine
        for call, message in [
            (lambda x: affine(x, x), "argument `y` is written, but JAX's arrays are read-only"),
            (lambda x: self.kernels.accumulate(x, x), "argument `total` is written"),
            (lambda y: affine(x, gain=y[0]), "argument `gain` must be a number.*static_argnames"),
            (lambda x: affine(x, bias=[1.0]), "argument `bias` must be one of JAX's arrays, not `list`"),
            (lambda x: affine(x, x=x), "argument `x` was given twice"),
            (lambda x: affine.explain(x), "`explain` takes no argument that is being traced"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                jax.jit(call)(x)
        with self.assertRaisesRegex(jax.errors.JaxRuntimeError, "argument `bias` has 3 on axis 0"):
            jax.jit(affine)(x, bias=x[:3]).block_until_ready()
        with self.assertRaisesRegex(NotImplementedError, "`affine` has no derivative"):
            jax.grad(lambda x: affine(x).sum())(x)
