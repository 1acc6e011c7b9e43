"""Autograd takes the passes that the compiler derives, from a plain call and from an operator."""

import tempfile
import unittest
from pathlib import Path

import tile
from common import run_python
from torch_common import DEVICE, same, tensor, torch

F = torch.nn.functional
SOURCE = """
func layer[T = f32, SQUARE = false](x: T[..., C], w: T[F, C], bias: T[F] = None, gain: f32 = 1.0) -> T[..., F]:
    y = tanh(x @ w.T * gain + (0 if bias is None else bias))
    return y * y if SQUARE else y

func layer_backward(x: f32[N]) -> f32[N]:
    return x

func best(x: f32[M, N]) -> (f32[M], i64[M], f32[]):
    return max(x, axis=1), argmax(x, axis=1), sum(x * x)

func lookup(table: f32[V, C], ids: i64[M]) -> f32[M, C]:
    return table[ids, :]

func attention[T = bf16, D = 32](q: T[H, S, D], k: T[G, L, D], v: T[G, L, D]) -> T[H, S, D]:
    group = arange(H) // (H // G)
    return T(softmax(q @ k[group, :, :].T / sqrt(D))) @ v[group, :, :]

func dropped(x: f32[M, N], seed: int) -> f32[M, N]:
    return dropout(x, 0.5, seed)

func quantised(x: f32[M, K], w: f32[K, N]) -> f32[M, N]:
    return f8e4m3(x) @ f8e4m3(w)

@grid(N)
kernel cube(x: f32[N], y: out f32[N]):
    y[program_id(0)] = x[program_id(0)] ** 2 * x[program_id(0)]

def bare(x):
    y = empty(x.shape, f32)
    cube(x, y)
    return y

@gradient(cubed_gradient)
def cubed(x):
    return bare(x)

def cubed_gradient(x, y, g):
    return 3 * g * cubed(x) / x

func ruled(x: f32[N]) -> f32[N]:
    return sin(cubed(x + 3))

func unruled(x: f32[N], gain: f32[N]) -> f32[N]:
    return bare(x) * gain
"""
MODULE = tile.compile(SOURCE)


def weights(*shape, seed=0):
    return tensor(*shape, seed=seed).requires_grad_()


def layer(x, w, bias=None, gain=1.0):
    return torch.tanh(x @ w.T * gain + (0 if bias is None else bias))


def gradients(function, *arguments, **keywords):
    result = function(*arguments, **keywords)
    variables = [each for each in (*arguments, *keywords.values()) if getattr(each, "requires_grad", False)]
    return result, *torch.autograd.grad(result, variables, tensor(*result.shape, seed=9).to(result.dtype))


def penalty(function, *arguments, times):
    """The gradient of the gradients' norm, and so on."""
    value = function(*arguments).sum()
    for _ in range(times):
        found = torch.autograd.grad(value, arguments, create_graph=True)
        value = sum(each.square().mean() for each in found)
    return found


class Derived(unittest.TestCase):
    def test_plain_calls_and_operators(self):
        for ours in (MODULE.layer, tile.torch_op(MODULE.layer)):
            for arguments, keywords in [
                ((weights(5, 7), weights(3, 7), weights(3)), {}),
                ((tensor(2, 5, 7), weights(3, 7)), {"gain": 0.5}),
                ((weights(7), tensor(3, 7)), {"bias": weights(3)}),
                ((weights(0, 7), weights(3, 7)), {}),
            ]:
                same(gradients(ours, *arguments, **keywords), gradients(layer, *arguments, **keywords))

    def test_parameters(self):
        x, w = weights(5, 7), weights(3, 7)
        wanted = gradients(lambda x, w: layer(x, w) ** 2, x, w)
        same(gradients(MODULE.layer, x, w, SQUARE=True), wanted)
        same(gradients(tile.torch_op(MODULE.layer, SQUARE=True), x, w), wanted)

    def test_types_that_are_integers_by_default(self):
        source = "func f[T = i32, U = i32](x: T[N]) -> (T[N], U[N]):\n    return x * 2, U(x * 3)\n"
        entry, x = tile.compile(source).f, weights(4)
        for keywords, slope in [({}, 2.0), ({"U": "f32"}, 5.0)]:
            same(torch.autograd.grad(sum(entry(x, **keywords)).sum(), x)[0], torch.full_like(x, slope))

    def test_one_tensor_as_two_arguments(self):
        x = weights(4, 4)
        same(gradients(lambda x: MODULE.layer(x, x), x), gradients(lambda x: layer(x, x), x))

    def test_several_results(self):
        x = weights(5, 7)
        top, place, energy = MODULE.best(x)
        self.assertFalse(place.requires_grad)
        same(torch.autograd.grad(top.sum(), x, retain_graph=True)[0], F.one_hot(x.argmax(1), 7).float())
        same(torch.autograd.grad(energy, x)[0], 2 * x)

    def test_an_unused_result_with_an_infinite_slope(self):
        entry = tile.compile("func f(x: f32[N]) -> (f32[N], f32[]):\n    return x * 2, sqrt(sum(x * x))\n").f
        x = torch.zeros(4, device=DEVICE, requires_grad=True)
        for ours in (entry, tile.torch_op(entry)):
            same(torch.autograd.grad(ours(x)[0].sum(), x)[0], torch.full_like(x, 2))

    def test_twice_and_three_times(self):
        x, w = weights(5, 7), weights(3, 7)
        for ours in (MODULE.layer, tile.torch_op(MODULE.layer)):
            same(penalty(ours, x, w, times=2), penalty(layer, x, w, times=2))
        same(penalty(MODULE.layer, x, w, times=3), penalty(layer, x, w, times=3))

    def test_compiled(self):
        operator = tile.torch_op(MODULE.layer)
        for backend, dynamic in [("aot_eager", True), ("inductor", False)]:
            torch.compiler.reset()
            compiled = torch.compile(
                lambda x, w: operator(x.sin(), w) * 2, backend=backend, fullgraph=True, dynamic=dynamic
            )
            for rows in (5, 6):
                x, w = weights(rows, 7), weights(3, 7)
                same(gradients(compiled, x, w), gradients(lambda x, w: layer(x.sin(), w) * 2, x, w))

    def test_grouped_attention(self):
        q, k, v = (weights(*shape, 32, seed=seed) for seed, shape in enumerate([(4, 70), (2, 90), (2, 90)]))
        found = gradients(lambda *all: MODULE.attention(*(each.bfloat16() for each in all)).float(), q, k, v)
        wanted = gradients(lambda *all: F.scaled_dot_product_attention(*all, enable_gqa=True), q, k, v)
        torch.testing.assert_close(found, wanted, rtol=0.02, atol=0.02)

    def test_dropout_keeps_its_mask(self):
        y, found = gradients(MODULE.dropped, weights(9, 33), 7)
        same(found, 2 * tensor(9, 33, seed=9) * (y != 0))

    def test_a_product_of_eight_bits(self):
        x, w = (weights(*shape).round().detach().requires_grad_() for shape in [(5, 16), (16, 3)])
        torch.testing.assert_close(
            gradients(MODULE.quantised, x, w), gradients(torch.matmul, x, w), rtol=0.02, atol=0.02
        )

    def test_deterministic_algorithms(self):
        table, ids = weights(40, 3), torch.arange(99, device=DEVICE) % 7
        wanted = gradients(lambda table, ids: table[ids], table, ids)
        same(gradients(MODULE.lookup, table, ids), wanted)
        self.addCleanup(torch.use_deterministic_algorithms, False)
        torch.use_deterministic_algorithms(True)
        same(gradients(MODULE.lookup, table, ids), wanted)

    def test_a_rule_for_a_kernel(self):
        x = (tensor(9) / 4).requires_grad_()
        for times in (1, 2):
            found = penalty(MODULE.ruled, x, times=times)
            torch.testing.assert_close(
                found, penalty(lambda x: ((x + 3) ** 3).sin(), x, times=times), rtol=0.01, atol=0.01
            )

    def test_a_kernel_without_one(self):
        x, gain = weights(9), weights(9, seed=1)
        line = Path(__file__).read_text().splitlines().index("    cube(x, y)") + 1
        for ours in (MODULE.unruled, tile.torch_op(MODULE.unruled)):
            same(gradients(ours, x.detach(), gain)[1], x**3 * tensor(9, seed=9))
            same(y := ours(x, gain), x**3 * gain)
            with self.assertRaisesRegex(NotImplementedError, f"py:{line}:.* through the kernel `cube`"):
                y.sum().backward()

    def test_register_autograd_overrides(self):
        operator = tile.torch_op(MODULE.layer_backward)
        operator.register_autograd(lambda ctx, gradient: gradient * 5)
        same(gradients(operator, weights(4))[1], 5 * tensor(4, seed=9))

    def test_a_wrong_call_names_the_func(self):
        with self.assertRaisesRegex(tile.ArgumentError, "`w`"):
            MODULE.layer(weights(5, 7), weights(3, 8))

    def test_a_file_is_read_once(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "f.tile")
            path.write_text("func f(x: f32[N]) -> f32[N]:\n    return 3 * x\n")
            module = tile.load(path)
        same(gradients(module.f, weights(4))[1], 3 * tensor(4, seed=9))

    def test_modules(self):
        with tempfile.TemporaryDirectory() as folder:
            source, module = Path(folder, "f.tile"), Path(folder, "f.ptx")
            source.write_text("func f(x: f32[N], w: f32[N]) -> f32[N]:\n    return x * w\n")
            run_python("-m", "tile", source, "--grad", "--wrt", "w", "-o", module)
            entry = tile.load(module).f
        same(gradients(entry, tensor(4), weights(4))[1], tensor(4) * tensor(4, seed=9))
        with self.assertRaisesRegex(NotImplementedError, "without `--wrt x`"):
            entry(weights(4), tensor(4)).sum().backward()

    def test_the_pair_by_name(self):
        module = tile.compile(SOURCE, grad=True, wrt=["layer.w"])
        x, w, seed = tensor(5, 7), weights(3, 7), tensor(5, 3, seed=9)
        y = module.layer_forward(x, w.detach())  # It has nothing to save.
        found = module.layer_backward_(x, w.detach(), None, 1.0, y, seed)
        same((y, found), gradients(layer, x, w))
