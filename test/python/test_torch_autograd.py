"""A gradient through Tile is right, or raises."""

import unittest

import tile
from common import programs
from torch_common import same, tensor, torch

forward_ad = torch.autograd.forward_ad
MODULE = programs()
AFFINE, ACCUMULATE = tile.torch_op(MODULE.affine), tile.torch_op(MODULE.accumulate)


def weights(*shape):
    return tensor(*shape).requires_grad_()


class Backward(unittest.TestCase):
    def assert_no_derivative(self, value, entry):
        with self.assertRaisesRegex(NotImplementedError, f"`{entry}` has no derivative; .* or detach its arguments"):
            value.sum().backward()

    def test_results(self):
        w = weights(8)
        for _ in range(2):
            same(y := MODULE.affine(w, gain=2), 2 * w)
            self.assert_no_derivative(y + w, "affine")
        self.assert_no_derivative(MODULE.affine(tensor(8), bias=w * 2) + w, "affine")
        self.assert_no_derivative(MODULE.affine(torch.complex(w, w).conj().imag) + w, "affine")
        for each in MODULE.moments(w.view(2, 4), tensor(4), tensor()):
            self.assert_no_derivative(each + w.sum(), "moments")

    def test_written_arguments(self):
        w = weights(8)
        for entry, call in [("negate", MODULE.negate), ("accumulate", MODULE.accumulate), ("accumulate", ACCUMULATE)]:
            for name, source, whole in [
                ("from a weight", w, tensor(16)),
                ("over what came from one", tensor(8), w.repeat(2)),
            ]:
                with self.subTest(entry, case=name):
                    view = whole[8:]
                    call(source, view)
                    self.assert_no_derivative(whole, entry)
            call(w, y := tensor(8))
            self.assert_no_derivative(y + w, entry)
            call(y := w * 2, y)
            self.assert_no_derivative(y, entry)

    def test_an_operator_that_both_writes_and_returns(self):
        source = "func step(x: f32[N], total: inout f32[N]) -> f32[N]:\n    total[...] += x\n    return 2 * x\n"
        w, total = weights(8), tensor(8)
        same(y := tile.torch_op(tile.compile(source).step)(w, total), 2 * w)
        self.assert_no_derivative(y + w, "step")
        self.assert_no_derivative(total + w, "step")

    def test_compiled(self):
        def function(w):
            total = torch.ones_like(w)
            ACCUMULATE(w, total)
            return total + w

        for backend in ("eager", "aot_eager"):
            torch.compiler.reset()
            compiled, w = torch.compile(function, backend=backend, fullgraph=True), weights(8)
            with self.subTest(backend):
                same(y := compiled(w), 2 * w + 1)
                self.assert_no_derivative(y, "accumulate")

    def test_a_compiled_function_that_writes_its_argument(self):
        def function(w, total):
            ACCUMULATE(w, total)

        for backend in ("eager", "aot_eager", "inductor"):
            for name, w, total in [("from a weight", weights(8), tensor(8)), ("over one", tensor(8), weights(8) * 1)]:
                with self.subTest(backend, case=name):
                    torch.compiler.reset()
                    torch.compile(function, backend=backend, fullgraph=True)(w, total)
                    same(total, 2 * w)
                    self.assert_no_derivative(total + w, "accumulate")

    def test_constants(self):
        w = weights(8)
        with torch.no_grad():
            unseen = MODULE.affine(w)
        whole = tile.compile("func whole(x: f32[N]) -> i32[N]:\n    return i32(x)\n").whole(w)
        MODULE.affine(w)  # The loss does not depend on it.
        ((unseen + MODULE.affine(w.detach()) + whole) * w).sum().backward()
        same(w.grad, 2 * w.detach() + w.int())

    def test_a_function_gives_the_derivative(self):
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.x = x.detach()
                return MODULE.affine(x, SQUARE=True)

            @staticmethod
            def backward(ctx, gradient):
                return gradient * MODULE.affine(ctx.x, gain=2)

            jvp = backward

        w = weights(8)
        Square.apply(w).sum().backward()
        same(w.grad, 2 * w)
        with forward_ad.dual_level():
            same(forward_ad.unpack_dual(Square.apply(forward_ad.make_dual(w, w))).tangent, 2 * w * w)

    def test_a_second_derivative(self):
        square = tile.torch_op(MODULE.affine, SQUARE=True)
        square.register_autograd(
            lambda ctx, gradient: gradient * MODULE.affine(ctx.saved_tensors[0], gain=2),
            setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0]),
        )
        w = weights(8)
        [gradient] = torch.autograd.grad(square(w).sum(), w, create_graph=True)
        same(gradient, 2 * w)
        self.assert_no_derivative(gradient + w, "affine")

    def test_what_autograd_cannot_record_is_not_written(self):
        w = weights(16)
        with torch.inference_mode():
            inferred = tensor(8)
        for target in (weights(8), w[:8], (w * 2).chunk(2)[0], inferred):
            for call in (MODULE.accumulate, ACCUMULATE):
                before = target.detach().clone()
                with self.assertRaisesRegex(tile.ArgumentError, "`total` is written, but .*under `torch.no_grad"):
                    call(weights(8), target)
                same(target, before)
        with torch.no_grad():
            MODULE.accumulate(tensor(16), w)
        same(w, 2 * tensor(16))


class Versions(unittest.TestCase):
    def test_overwriting_a_saved_tensor(self):
        x = tensor(8)
        for call in (MODULE.negate, MODULE.accumulate, ACCUMULATE):
            for view in (lambda each: each, lambda each: each.detach()[:]):
                w, saved = weights(8), tensor(8, seed=1)
                loss = (w * saved).sum()
                call(x, view(saved))
                with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
                    loss.backward()

    def test_what_is_not_written_stays_valid(self):
        w, saved = weights(8), tensor(8, seed=1)
        loss = (w * saved).sum()
        MODULE.negate(saved, tensor(8))
        self.assertRaises(tile.ArgumentError, MODULE.negate, tensor(9), saved)
        MODULE.negate.tune(tensor(8), saved)
        loss.backward()
        same(w.grad, tensor(8, seed=1))

    def test_inference_mode(self):
        x, total = tensor(8), tensor(8)
        with torch.inference_mode():
            inferred = MODULE.affine(x)
            MODULE.accumulate(x, inferred)
            MODULE.accumulate(inferred, total)
        self.assertGreater(total._version, 0)
        MODULE.accumulate(total, inferred)
        same(inferred, 5 * x)


class Forward(unittest.TestCase):
    def test_tangents_are_refused(self):
        x = tensor(8)
        for call in (
            MODULE.affine,
            AFFINE,
            lambda dual: AFFINE(x, bias=dual),
            lambda dual: MODULE.negate(x, dual),
            lambda dual: ACCUMULATE(dual, x.clone()),
        ):
            with forward_ad.dual_level(), torch.no_grad():
                call(x.clone())
                with self.assertRaisesRegex(NotImplementedError, "no forward-mode derivative, but argument `"):
                    call(forward_ad.make_dual(x.clone(), x.clone()))

    def test_transforms_of_an_operator(self):
        x = tensor(8)

        def total_of(y):
            ACCUMULATE(y, total := torch.zeros_like(y))
            return total + y

        for function in (lambda y: AFFINE(y) + y, total_of):
            with self.assertRaisesRegex(NotImplementedError, "no forward-mode derivative"):
                torch.func.jvp(function, (x,), (x,))
            with self.assertRaisesRegex(RuntimeError, "setup_context|no derivative"):
                torch.func.grad(lambda y, function=function: function(y).sum())(x)
