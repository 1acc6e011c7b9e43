"""PyTorch's tensors, streams, graphs and custom operators, on the GPU if there is one."""

import os
import subprocess
import sys
import unittest

import tile
from common import EXAMPLES, assert_close, attention, attention_inputs, example, programs, randn, require

torch = require("torch")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = unittest.skipUnless(DEVICE == "cuda", "there is no GPU")


def tensor(*shape, seed=0):
    return torch.tensor(randn(*shape, seed=seed), device=DEVICE)


def same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)


def run_python(*words, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    subprocess.run([sys.executable, "-B", *words], env=environment, check=True)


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
            ([x.to("meta")], "argument `x` "),
            ([x.cpu().to_sparse()], "argument `x` cannot be read by DLPack"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                self.module.negate(*arguments)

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


class Operators(unittest.TestCase):
    module = programs()

    def compiled(self, function, **options):
        """Also gives the list of the graphs that have been traced."""
        graphs = []

        def backend(graph, inputs):
            graphs.append(graph)
            return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

        torch.compiler.reset()
        return torch.compile(function, backend=backend, fullgraph=True, **options), graphs

    def test_pytorchs_own_checks(self):
        x = tensor(70)
        for entry, arguments, keywords in [
            (self.module.affine, [x], {}),
            (self.module.affine, [x], {"bias": x + 1, "gain": 0.5}),
            (self.module.accumulate, [x, x + 1], {}),
            (self.module.head, [x, 5], {}),
            (self.module.moments, [tensor(37, 21)], {}),
        ]:
            with self.subTest(entry.name):
                torch.library.opcheck(tile.torch_op(entry), arguments, keywords)

    def test_definitions_and_names(self):
        x = tensor(70)
        plain, square = tile.torch_op(self.module.affine), tile.torch_op(self.module.affine, "mine::sq", SQUARE=True)
        same(plain(x, 2), 2 * x)
        same(square(x), x * x)
        same(torch.ops.mine.sq(x, gain=2), 2 * x * x)
        self.assertEqual(plain(x.to("meta")).shape, x.shape)

    def test_an_edited_source_takes_another_name(self):
        """Inductor's cache on disk would otherwise keep the old result's type."""
        source = "func edited[T = {}](x: f32[N]) -> T[N]:\n    return T(x)\n"
        entries = [tile.compile(source.format(kind)).edited for kind in ("f32", "i32")]
        entries.append(tile.compile(source.format("f32"), define={"T": "i32"}).edited)
        digests = {tile.torch_op(entry)._name.split("_")[1] for entry in entries}
        self.assertEqual(len(digests), 3)

    def test_one_graph_serves_every_size(self):
        conv, head = tile.torch_op(example("conv1d").conv1d), tile.torch_op(self.module.head)
        function, graphs = self.compiled(lambda x, w: head(conv(x, w), w.shape[0] // 2).flip(0), dynamic=True)
        for size, width in [(70, 7), (90, 12), (33, 5)]:
            x, w = tensor(size), tensor(width)
            same(function(x, w), (x.unfold(0, width, 1) @ w)[: width // 2].flip(0))
        self.assertEqual(len(graphs), 1)

    def test_optional_arguments_with_symbolic_sizes(self):
        affine = tile.torch_op(self.module.affine)
        function, graphs = self.compiled(lambda x: affine(x) + affine(x, bias=x), dynamic=True)
        for x in (tensor(70), tensor(90)):
            same(function(x), 3 * x)
        self.assertEqual(len(graphs), 1)

    def test_a_parameter_on_an_axis_takes_a_graph_of_its_own(self):
        source = "func f[C = 2](x: f32[N, C]) -> f32[N, C // 2]:\n    return x[:, : C // 2]\n"
        operator = tile.torch_op(tile.compile(source).f)
        function, graphs = self.compiled(lambda x: operator(x).flatten(), dynamic=True)
        for rows, columns, count in [(5, 4, 1), (7, 4, 1), (7, 6, 2), (9, 6, 2)]:
            x = tensor(rows, columns)
            same(function(x), x[:, : columns // 2].flatten())
            self.assertEqual(len(graphs), count)

    def test_sizes_are_fixed_where_there_is_no_formula(self):
        source = "@grid(1)\nkernel f(x: f32[N], y: out f32[next_pow2(N)]):\n    y[arange(16)] = x[arange(16)]\n"
        operator = tile.torch_op(tile.compile(source).f)
        function, _ = self.compiled(lambda x: operator(x).flip(0), dynamic=True)
        for size, padding in [(5, 3), (11, 5)]:
            x = tensor(size)
            same(function(x), torch.nn.functional.pad(x, (0, padding)).flip(0))

    def test_inductor(self):
        accumulate, head = tile.torch_op(self.module.accumulate), tile.torch_op(self.module.head)
        affine = tile.torch_op(self.module.affine)

        def function(x):
            total = x + 1
            accumulate(affine(x, 0.5), total)
            return head(total, x.shape[0] - 3) * 2

        mode = "reduce-overhead" if DEVICE == "cuda" else "default"  # The first uses CUDA graphs.
        compiled = torch.compile(function, fullgraph=True, dynamic=True, mode=mode)
        for seed, size in enumerate([70, 70, 70, 70, 90]):
            x = tensor(size, seed=seed)
            same(compiled(x).clone(), (3 * x + 2)[:-3])

    def test_refusals(self):
        for arguments, keywords, message in [
            ([self.module], {}, "takes an entry"),
            ([self.module.affine], {"gain": 2}, "`gain` is an argument"),
            ([self.module.affine, "plain"], {}, "as `namespace::name`"),
            ([self.module.affine], {"ZZ": 1}, "`ZZ`"),
            ([self.module.count], {}, "`count` reads no tensor"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                tile.torch_op(*arguments, **keywords)

    def test_the_example_trains(self):
        run_python(EXAMPLES / "torch_attention.py")
