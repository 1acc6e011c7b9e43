"""Entries as PyTorch's custom operators."""

import tempfile
import unittest

import tile
from common import EXAMPLES, example, programs, run_python
from torch_common import DEVICE, same, tensor, torch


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
        source = "func edited[T = {}](x: f32[N]) -> T[N]:\n    return T(x)\n"
        entries = [tile.compile(source.format(kind)).edited for kind in ("f32", "i32")]
        entries.append(tile.compile(source.format("f32"), define={"T": "i32"}).edited)
        digests = {tile.torch_op(entry)._name.split("_")[1] for entry in entries}
        self.assertEqual(len(digests), 3)

    def test_an_edited_source_that_keeps_its_name(self):
        script = f"""if True:
            import sys, tile, torch
            source = "func edited(x: f32[N]) -> T[N]:\\n    return T(x)\\n".replace("T", sys.argv[1])
            edited, x = tile.torch_op(tile.compile(source).edited, "mine::edited"), torch.arange(4.0, device="{DEVICE}")
            assert torch.compile(lambda x: edited(x) + 1)(x).tolist() == [1, 2, 3, 4]
        """
        with tempfile.TemporaryDirectory() as cache:
            for kind in ("f32", "i32"):
                run_python("-c", script, kind, TORCHINDUCTOR_CACHE_DIR=cache)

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

    def test_each_rank_takes_one_graph(self):
        source = "func f(x: f32[..., 2 * N]) -> f32[..., N]:\n    return x[..., ::2]\n"
        operator = tile.torch_op(tile.compile(source).f)
        function, graphs = self.compiled(lambda x: operator(x).flatten(), dynamic=True)
        for shape, count in [((5, 4), 1), ((7, 6), 1), ((3, 5, 8), 2), ((5, 7, 4), 2), ((10,), 3)]:
            x = tensor(*shape)
            same(function(x), x[..., ::2].flatten())
            self.assertEqual(len(graphs), count)

    def test_a_condition_in_a_shape_takes_a_graph_for_each_answer(self):
        source = "func f(x: f32[N]) -> f32[N // 2 if N > 17 else N]:\n    return x[: N // 2 if N > 17 else N]\n"
        operator = tile.torch_op(tile.compile(source).f)
        function, graphs = self.compiled(lambda x: operator(x).flip(0), dynamic=True)
        for size, kept, count in [(20, 10, 1), (31, 15, 1), (9, 9, 2), (17, 17, 2)]:
            x = tensor(size)
            same(function(x), x[:kept].flip(0))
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

    def test_one_tensor_that_is_both_read_and_written(self):
        twice_over = tile.torch_op(self.module.twice_over)

        def arguments(x, total):
            twice_over(x, total)
            return total

        def temporary(x, total):
            return arguments(*[x.clone()] * 2)

        def views(x, total):
            both = torch.cat([x[:1], x])
            return arguments(both[1:], both[:8]) - torch.cat([x[:1], x[:7]]) + x

        for function in (arguments, temporary, views):
            for backend in (None, "aot_eager", "inductor"):
                with self.subTest(function.__name__, backend=backend):
                    torch.compiler.reset()
                    call = torch.compile(function, backend=backend, fullgraph=True) if backend else function
                    same(call(*[tensor(8)] * 2), 3 * tensor(8))

    def test_two_storages_on_one_memory(self):
        x = tensor(8)
        tile.torch_op(self.module.twice_over)(torch.from_dlpack(x), x)
        same(x, 3 * tensor(8))

    def test_other_tracers(self):
        from torch.fx.experimental.proxy_tensor import make_fx

        affine, accumulate = tile.torch_op(self.module.affine), tile.torch_op(self.module.accumulate)

        class Model(torch.nn.Module):
            def forward(self, x):
                total = x + 1
                accumulate(affine(x, 2), total)
                return total

        x, other = tensor(8), tensor(8, seed=1)
        for name, traced in {
            "make_fx": make_fx(Model())(x),
            "functionalize": torch.func.functionalize(lambda x: affine(x, 3) + 1),
            "jit": torch.jit.trace(Model(), x),
            "export": torch.export.export(Model(), (x,)).module(),
            "decomposed": torch.export.export(Model(), (x,)).run_decompositions().module(),
            "vmap": lambda x: torch.vmap(affine)(x.view(2, 4), gain=3).flatten() + 1,
        }.items():
            with self.subTest(name):
                same(traced(other), 3 * other + 1)

    def test_a_meta_tensor_among_real_ones(self):
        x = tensor(8)
        with self.assertRaisesRegex(tile.ArgumentError, "`affine` has tensors on .* and `meta`"):
            tile.torch_op(self.module.affine)(x, bias=x.to("meta"))
        with self.assertRaisesRegex(tile.ArgumentError, "`accumulate` has tensors on `meta` and "):
            tile.torch_op(self.module.accumulate)(x.to("meta"), x)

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
