"""PyTorch's tensors, streams and graphs."""

import unittest

import tile
from common import assert_close, attention, attention_inputs, example, programs, randn, require, run_python
from torch_common import DEVICE, needs_gpu, same, tensor, torch


def in_mode(mode, function, *arguments):
    with mode:
        return function(*arguments)


class Tensors(unittest.TestCase):
    module = programs()

    def test_attention(self):
        q, k, v = (torch.tensor(each, device=DEVICE).bfloat16() for each in attention_inputs())
        wanted = attention(*(each.float().cpu().numpy() for each in (q, k, v)), True)
        for name in ("attn", "attention"):
            o = example(name).attention(q, k, v, CAUSAL=True)
            self.assertEqual((type(o), o.dtype, o.device), (torch.Tensor, q.dtype, q.device))
            assert_close(o.float().cpu().numpy(), wanted, 3e-2)

    def test_views_and_parameters(self):
        whole = torch.nn.Parameter(tensor(300))
        for x in (whole, whole[:64], whole[1:65], whole[:128:2], whole[0].expand(64), whole[:0]):
            same(self.module.affine(x, gain=2), 2 * x.detach())

    def test_images_keep_their_channels_last(self):
        entry = tile.compile("func f(x: f32[N, C, H, W]) -> f32[N, C, H, W]: return x ** 3 + x ** 4").f
        plain = tensor(2, 3, 4, 5)
        for call in entry, tile.torch_op(entry):
            for x in plain, plain.contiguous(memory_format=torch.channels_last):
                self.assertEqual((y := call(x)).stride(), x.stride())
                torch.testing.assert_close(y, x**3 + x**4)
            self.assertTrue(call(plain.transpose(1, 2)).is_contiguous())
        torch.library.opcheck(tile.torch_op(entry), (x,), test_utils="test_faketensor")

    def test_types(self):
        for dtype in (torch.int8, torch.int64, torch.float16, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2):
            x = (4 * tensor(70)).to(dtype)
            y = self.module.negate(x, T=dtype)
            self.assertEqual(y.dtype, dtype)
            same(y.float(), -x.float())

    def test_refusals(self):
        x = tensor(8)
        for arguments, message in [
            ([x, randn(8)], "argument `y` is a `numpy.ndarray`, but the call's first tensor is a `torch.Tensor`"),
            ([x.to("meta")], "argument `x` is a meta tensor.*`tile.torch_op"),
            ([x.cpu().to_sparse()], "argument `x` has the layout `torch.sparse_coo`; pass its `to_dense"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                self.module.negate(*arguments)

    def test_tensors_that_are_not_plain_memory(self):
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.testing._internal.two_tensor import TwoTensor

        x = tensor(8)
        for given, message in [
            (x[:0].to("meta"), "is a meta tensor"),
            (FakeTensorMode().from_tensor(x)[1:], "is a `FakeTensor`"),
            (TwoTensor(x, x + 1)[1:], "is a `TwoTensor`"),
            (torch.masked.masked_tensor(x, x > 0), "is a `MaskedTensor`"),
            (x.view(2, 4).to_sparse_csr(), "has the layout `torch.sparse_csr`"),
            (torch.nested.nested_tensor([x, x]), "is nested"),
            (torch.nested.nested_tensor([x, x], layout=torch.jagged), "is nested"),
            (torch.quantize_per_tensor(x.cpu(), 0.1, 0, torch.qint8), "is quantized; pass its `dequantize"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                self.module.negate(given)

    def test_a_subclass_with_its_own_memory(self):
        class Tagged(torch.Tensor):
            pass

        x, y = tensor(8), tensor(8, seed=1).as_subclass(Tagged)
        self.assertIs(self.module.negate(x.as_subclass(Tagged), y), y)
        same(y.as_subclass(torch.Tensor), -x)

    def test_lazy_values(self):
        z, x = torch.complex(tensor(8), tensor(8, seed=1)), tensor(8, seed=2)
        negated, zeros = z.conj().imag, torch._efficientzerotensor(9, device=DEVICE)[1:]
        operator = tile.torch_op(self.module.affine)
        for affine in (self.module.affine, operator):
            same(affine(z.imag), z.imag)
            same(affine(negated), -z.imag)
            same(affine(x, bias=negated), x - z.imag)
            same(affine(zeros, bias=x), x)
        for y in (negated, zeros):
            with self.assertRaisesRegex(tile.ArgumentError, "argument `y` is written, but .*; pass its `clone"):
                self.module.affine(x, y)
        with self.assertRaisesRegex(tile.ArgumentError, "argument `total` is written, but is a lazily negated view"):
            tile.torch_op(self.module.accumulate)(x, negated)
        for backend in ("aot_eager", "inductor"):
            torch.compiler.reset()
            same(torch.compile(lambda z: operator(z.conj().imag), backend=backend, fullgraph=True)(z), -z.imag)

    def test_a_lazy_copy_is_made_before_a_write(self):
        x, y = tensor(8), tensor(8, seed=1)
        self.module.negate(x, copy := y._lazy_clone())
        same((y, copy), (tensor(8, seed=1), -x))

    def test_views_past_a_resized_storage(self):
        x, whole, operator = tensor(8), tensor(100), tile.torch_op(self.module.affine)
        first, last, strided = whole[:8], whole[92:], whole[:96:12]
        self.module.affine(last)
        for size, views in [(399, [last]), (336, [last, strided]), (0, [first, last, strided])]:
            whole.untyped_storage().resize_(size)
            for view in views:
                for call in (self.module.affine, self.module.negate.tune, operator, lambda y: self.module.affine(x, y)):
                    with self.assertRaisesRegex(tile.ArgumentError, f"past its storage, .* shrunk to {size} bytes"):
                        call(view)
        whole.untyped_storage().resize_(400)
        same(self.module.affine(last.copy_(x)), x)

    def test_a_view_of_a_freed_storage_is_not_copied(self):
        z, x = torch.complex(tensor(9), tensor(9)), tensor(9)
        negated, view = z.conj().imag[1:], x[1:]
        for each in (z, x):
            each.untyped_storage().resize_(0)
        accumulate = tile.torch_op(self.module.accumulate)
        for call, *arguments in [(self.module.affine, negated), (accumulate, negated, view), (accumulate, view, view)]:
            self.assertRaisesRegex(tile.ArgumentError, "past its storage", call, *arguments)

    def test_a_plain_call_is_not_traced(self):
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.fx.experimental.proxy_tensor import make_fx

        x, negate = tensor(8), self.module.negate

        class Model(torch.nn.Module):
            def forward(self, y):
                return negate(y) + 1

        def on_a_constant(y):
            return negate(x) + y

        for function in (Model(), on_a_constant):
            function(x)
            for name, trace in {
                "make_fx": make_fx(function),
                "pre_dispatch": make_fx(function, pre_dispatch=True),
                "symbolic": make_fx(function, tracing_mode="symbolic"),
                "jit": lambda y, function=function: torch.jit.trace(function, y),
                "functionalize": torch.func.functionalize(function),
                "jacrev": torch.func.jacrev(function),
                "jacfwd": torch.func.jacfwd(function),
                "fake": lambda y, function=function: in_mode(FakeTensorMode(), function, y),
                "export": lambda y: torch.export.export(Model(), (y,), strict=False),
                "vmap": lambda y: torch.vmap(Model())(y.view(2, 4)),
            }.items():
                with self.subTest(name), self.assertRaisesRegex(tile.ArgumentError, r"call `tile.torch_op\(entry\)`"):
                    trace(x)
        same(torch.vmap(on_a_constant)(x.expand(2, 8)), torch.zeros_like(x).expand(2, 8))

    def test_modes_that_only_watch(self):
        from torch.utils.flop_counter import FlopCounterMode

        x = tensor(8)
        for mode in (FlopCounterMode(display=False), torch.device("meta"), torch.inference_mode()):
            same(in_mode(mode, self.module.negate, x), -x)

    def test_torch_compile_runs_a_plain_call_between_graphs(self):
        def function(x):
            total = x + 1
            self.module.accumulate(self.module.negate(torch.complex(x, x).conj().imag), total)
            return total * 2

        compiled = torch.compile(function, backend="aot_eager")
        for x in (tensor(8), tensor(8, seed=1), tensor(9), tensor(9).requires_grad_()):
            same(compiled(x), 4 * x + 2)
        with self.assertRaisesRegex(NotImplementedError, "`accumulate` has no derivative"):
            compiled(x).sum().backward()

    def test_daemon_threads_at_exit(self):
        script = f"""if True:
            import common, daemons, torch
            negate, x = common.programs().negate, torch.ones(0, device="{DEVICE}")
            y = negate(x)
            daemons.exit_during(*[lambda: negate(x), lambda: negate(x, y)] * 4)
        """
        run_python("-c", script)

    def test_without_the_c_exchange_table(self):
        script = f"""if True:
            import torch, common
            torch.Tensor.__dlpack_c_exchange_api__ = None
            x = torch.randn(21, 21, device="{DEVICE}", requires_grad=True)
            torch.testing.assert_close(common.programs().cube(x), x @ x @ x, rtol=1e-3, atol=1e-3)
        """
        run_python("-c", script)

    @needs_gpu
    def test_one_device(self):
        x = tensor(8)
        self.module.negate(x, torch.empty_like(x))
        with self.assertRaisesRegex(tile.ArgumentError, "argument `y` points to the host's memory"):
            self.module.negate(x, x.cpu())
        with self.assertRaisesRegex(tile.ArgumentError, "argument `y` is on a GPU"):
            self.module.negate(x.cpu(), x)

    @needs_gpu
    def test_the_current_stream(self):
        x = tensor(70)
        self.module.negate(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            y = self.module.negate(x.fill_(3))
        torch.cuda.synchronize()
        same(y, torch.full_like(x, -3))

    @needs_gpu
    def test_graph(self):
        a, graph = tensor(37, 37), torch.cuda.CUDAGraph()
        self.module.cube(a)
        with torch.cuda.graph(graph):
            result = self.module.cube(a)
        for seed in (1, 2):
            a.copy_(tensor(37, 37, seed=seed))
            graph.replay()
            same(result, a @ a @ a)

    @needs_gpu
    def test_tuning(self):
        negate, x = programs().negate, tensor(30_000)
        self.assertGreater(negate.tune(x)[0].milliseconds, 0)
        same(negate(x), -x)

    @needs_gpu
    def test_expandable_segments(self):
        script = """if True:
            import torch, common
            x = torch.randn(30_000_000, device="cuda")
            assert torch.equal(common.programs().negate(x), -x)
        """
        run_python("-c", script, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")

    def test_beside_triton(self):
        require("triton")
        x = tensor(70)
        same(programs().negate(x), -x)
