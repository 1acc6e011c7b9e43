"""Under the backend, a program keeps PyTorch's meaning: its writes, its views, its modes and its other gradients."""

import copy
import math
import re
import unittest
from unittest import mock

import tile
from backend_common import check, compiled, outcome
from common import require
from torch_common import DEVICE, needs_gpu, same, tensor, torch

F = torch.nn.functional
checkpoint = require("torch.utils.checkpoint").checkpoint


def attention(q, k, v, padding=None):
    """As model code spells it, with a mask that is made first."""
    places = torch.arange(q.shape[-2], device=q.device)
    visible = places <= places[:, None] if padding is None else (places <= places[:, None]) & padding[:, None, None]
    mask = torch.zeros((), dtype=q.dtype, device=q.device).where(visible, torch.finfo(q.dtype).min)
    for _ in range(2):
        scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1]) + mask
        q = q + scores.softmax(-1, dtype=torch.float32).to(v.dtype) @ v
    return q


def layers(count):
    class Layer(torch.nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    torch.manual_seed(0)
    parts = [Layer(torch.nn.LayerNorm(13), torch.nn.Linear(13, 13), torch.nn.GELU()) for _ in range(count)]
    return torch.nn.Sequential(*parts).to(DEVICE)


def gradients(model, loss):
    return torch.autograd.grad(loss.float().sin().sum(), list(model.parameters()))


class Tripled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 1

    @staticmethod
    def backward(ctx, gradient):
        return 3 * gradient


class Meaning(unittest.TestCase):
    def check(self, function, **options):
        return check(function, tensor(5, 7), tensor(5, 7, seed=1), host="interp", **options)

    def test_overwriting_its_own_tensors_needs_no_help(self):
        def function(x, y):
            z = x * y
            before = z + 1
            z += x
            z.masked_fill_(y > 1, 2).relu_()
            return before, z, torch.zeros_like(z).fill_(3).mul_(x)

        backend = self.check(function)
        self.assertEqual((backend.left, backend.source.count("func ")), ([], 1))

    def test_writes_to_inputs_and_views(self):
        def function(x, y):
            early = x + y
            row = x[1]
            x.mul_(2)
            z = early + row
            view = z.t()
            doubled = view * 2
            z += 1
            z[2] = y[0]
            mask = torch.zeros(5, 7, device=x.device)
            first = mask + x
            mask[1:3] = y[:2]
            return first, doubled, view * 3, mask * y, row

        self.assertTrue(any("`mul_`, because it overwrites an input" in line for line in self.check(function).left))

    def test_inputs_that_overlap_only_in_a_later_call(self):
        def function(x, y):
            before = y * 2
            x += 1
            return before + y

        ours, _ = compiled(function)
        ours(tensor(7), tensor(7))
        x = tensor(7)
        same(ours(x, x[:]), 3 * tensor(7) + 1)

    def test_outputs_share_memory_and_have_strides_as_in_pytorch(self):
        def function(x):
            y = x.permute(2, 0, 1) * 2
            return y, y[1], x.mT, y.permute(1, 2, 0).view(-1), y.contiguous()

        x = tensor(3, 5, 7)
        found, wanted = compiled(function)[0](x), function(x)
        self.assertEqual([each.stride() for each in found], [each.stride() for each in wanted])
        self.assertEqual(found[2].data_ptr(), x.data_ptr())
        for outputs in (found, wanted):
            outputs[0].add_(1)
        same(found, wanted)

    def test_gradients_that_are_off_or_replaced(self):
        def function(x, y):
            with torch.no_grad():
                frozen, view = (x * y).exp(), y.t()
            z = x.sin()
            flipped = z.t()
            with torch.no_grad():
                total = flipped.sort()[0].sum()
            kept = checkpoint(lambda z: (z * y).cos(), z, use_reentrant=False)
            return frozen * x, view.t() * x, flipped.sort()[0] * total, Tripled.apply(z) * y.data, kept, frozen

        self.check(function, fullgraph=True)

    def test_a_graph_that_changes_a_view_or_transforms_is_left_whole(self):
        for function in (lambda x, y: (x * y).t_() + 1, lambda x, y: torch.vmap(torch.dot)(x, y).sin()):
            self.assertRegex(self.check(function).left[0], "^the whole of a graph")

    def test_sizes_and_numbers_from_data(self):
        def function(x, y):
            return x[y > 0].sin().sum() + y * (x > 0).sum().item()

        self.check(function)
        with torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True):
            self.assertIn("a tensor's elements", str(self.check(function, fullgraph=True).left))

    def test_an_output_may_be_overwritten_before_the_backward_pass(self):
        def halved(function):
            return lambda x, y: function(x, y).div_(2)

        def function(x, y):
            return (x @ y.T).exp() + 0

        arguments = tensor(5, 7) / 3, tensor(5, 7, seed=1)
        same(outcome(halved(compiled(function)[0]), arguments), outcome(halved(function), arguments))

    def test_an_unused_output_passes_nothing_back(self):
        x = torch.arange(5.0, device=DEVICE, requires_grad=True)
        for function in (lambda x: (x * x, x.sqrt()), lambda x: (x * x, x + 1)):
            same(torch.autograd.grad(compiled(function)[0](x)[0].sum(), x)[0], 2 * x)

    def test_a_second_derivative(self):
        def penalty(function):
            return lambda x, y: torch.autograd.grad(function(x, y)[0].sum(), x, create_graph=True)[0]

        def function(x, y):
            return (x @ y.T).tanh(), x > 0, y.exp()

        arguments, (ours, _) = (tensor(5, 7) / 3, tensor(3, 7)), compiled(function, tile.Backend(host="interp"))
        same(outcome(penalty(ours), arguments), outcome(penalty(function), arguments))

    def test_a_position_outside_its_table(self):
        ours, _ = compiled(lambda table: F.embedding(torch.arange(6), table))
        self.assertRaisesRegex(tile.ProgramError, "an index is outside its axis", ours, torch.ones(5, 7))
        ours, _ = compiled(lambda table, ids: F.embedding(ids, table) * 2)
        message = f"^{re.escape(__file__)}:\\d+: `embedding` fails, because an index is outside its axis$"
        self.assertRaisesRegex(tile.ProgramError, message, ours, torch.ones(5, 7), torch.tensor([5]))

    def test_a_func_that_is_refused_is_left(self):
        with mock.patch.dict("tile._backend.table.RULES", {torch.ops.aten.sin.default: lambda y, x: "wrong"}):
            ours, backend = compiled(lambda x: x.t().sin() + 1)
            with self.assertWarnsRegex(tile.CompileWarning, "unknown name `wrong`"):
                same(ours(tensor(5, 7)), tensor(5, 7).t().sin() + 1)
        self.assertIn("`sin`, because Tile refused its func", backend.left[0])


class Models(unittest.TestCase):
    def test_the_name(self):
        torch.compiler.reset()
        model, x = layers(1), tensor(5, 13)
        y = torch.compile(model, backend="tile", options={"precise": True})(x)
        self.assertIn("Passes", y.grad_fn.name())
        same(gradients(model, y), gradients(model, model(x)))
        for options, message in [(dict(mode="max-autotune"), "no mode"), (dict(options={"fast": 1}), "no option")]:
            with self.assertRaisesRegex(torch._dynamo.exc.BackendCompilerFailed, message):
                torch.compile(torch.sin, backend="tile", **options)(x)

    def test_it_says_what_it_left_and_where(self):
        def function(x):
            return x.exp().sort()[0] * 2

        backend = check(function, tensor(5, 7))
        place = f"{__file__}:{function.__code__.co_firstlineno + 1}"
        self.assertEqual(backend.left, [f"{place}: `sort`, because there is no rule for `aten.sort.default`"])
        first, second = (module := tile.compile(backend.source))
        same(module[second](module[first](tensor(5, 7))), 2 * tensor(5, 7).exp())

    def test_alike_layers_share_a_func(self):
        ours, backend = compiled(layers(5), tile.Backend(dry_run=True))
        ours(tensor(5, 13))
        self.assertEqual(backend.source.count("func "), 1)
        self.assertEqual(backend.source.count("gelu("), 1)

    def test_attention_serves_every_length(self):
        ours, backend = compiled(attention, fullgraph=True)
        for length in (9, 21, 37):
            source, arguments = backend.source, [tensor(2, 3, length, 8, seed=seed) for seed in range(3)]
            arguments.append(tensor(2, length) > -1)
            arguments[-1][:, 0] = True
            same(outcome(ours, arguments), outcome(attention, arguments))
        self.assertEqual((backend.source, backend.left), (source, []))

    def test_scores_and_masks_never_reach_memory(self):
        for trains in (False, True):
            backend = tile.Backend(dry_run=True)
            q, k, v = (torch.empty(2, 6, 4096, 64, dtype=torch.bfloat16, requires_grad=trains) for _ in range(3))
            # Not even PyTorch runs it.
            ours, _ = compiled(attention, lambda *graph, backend=backend: backend(*graph) and (lambda *_: [None]))
            ours(q, k, v, torch.ones(2, 4096, dtype=torch.bool))
            text, signatures = backend.explain(), re.findall(r"^func .*?:$", backend.source, re.M | re.S)
            self.assertIn("online loop over 4096", text)
            self.assertEqual(("_backward" in text, backend.left), (trains, []))
            self.assertNotIn("4096, 4096", text + "".join(signatures))

    def test_autocast(self):
        def inside(x):
            with torch.autocast(DEVICE, torch.bfloat16):
                return model(x)

        model, x = layers(2), tensor(5, 13)
        for function, enabled in [(model, True), (inside, False)]:
            ours, backend = compiled(function)
            with torch.autocast(DEVICE, torch.bfloat16, enabled):
                found, wanted = ours(x), function(x)
            pairs = ((each, gradients(model, each)) for each in (found, wanted))
            torch.testing.assert_close(*pairs, rtol=0.1, atol=0.1)
            self.assertEqual(("bf16(" in backend.source, backend.left), (True, []))

    def test_batch_norm_keeps_its_statistics(self):
        model = torch.nn.Sequential(torch.nn.BatchNorm1d(5), torch.nn.ReLU(inplace=True)).to(DEVICE)
        twin, (ours, _) = copy.deepcopy(model), compiled(model)
        for seed, trains in enumerate([True, True, False]):
            x = tensor(3, 5, 7, seed=seed) + 1
            model.train(trains)
            same(gradients(model, ours(x)), gradients(twin, twin.train(trains)(x)))
            same(model.state_dict(), twin.state_dict())

    def test_dropout_has_one_mask_for_both_passes_and_a_checkpoint(self):
        ours, backend = compiled(lambda x: F.dropout(x, 0.25))
        x = torch.ones(50, 70, device=DEVICE, requires_grad=True)
        first, second = ours(x), checkpoint(ours, x, use_reentrant=False)
        for y in (first, second):
            same(torch.autograd.grad(y.sum(), x)[0], y)
            self.assertAlmostEqual(y.mean().item(), 1, delta=0.06)
            same(y.unique(), torch.tensor([0, 4 / 3], device=DEVICE))
        self.assertEqual((first.equal(second), backend.left), (False, []))

    def test_inference_mode(self):
        model, x = layers(2), tensor(5, 13)
        for function in (torch.inference_mode(compiled(model)[0]), compiled(torch.inference_mode(model.forward))[0]):
            same(function(x), model(x))

    @needs_gpu
    def test_a_cuda_graph(self):
        model, x = layers(2), tensor(5, 13)
        ours, graph = compiled(model)[0], torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            stream.wait_stream(torch.cuda.default_stream())
            gradients(model, ours(x))
        with torch.cuda.graph(graph, stream=stream):
            found = gradients(model, ours(x))
        x.copy_(tensor(5, 13, seed=1))
        graph.replay()
        same(found, gradients(model, model(x)))

    @needs_gpu
    def test_tf32_and_tensors_of_the_host(self):
        self.addCleanup(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high")
        backend = check(
            lambda x, w: (x @ w * torch.ones(())).cpu().cuda(), tensor(37, 21), tensor(21, 9), tolerance=3e-2
        )
        self.assertIn('precision="tf32"', backend.source)
        self.assertIn("not all on the host", str(backend.left))
