"""Each operation's gradient agrees with PyTorch's in `f64`."""

import inspect
import unittest

import gradient_cases as cases
import tile
from torch_common import DEVICE, torch


def source_of(formula, names, shape):
    """`first` gives the gradients of the formula, and `second` those of their squares' sum."""
    floats = [name for name in names if cases.VALUES[name][1].is_floating_point()]
    types = {name: f"{'f64' if name in floats else 'i64'}[{cases.VALUES[name][0]}]" for name in names}
    arguments = ", ".join(f"{name}: {type_}" for name, type_ in types.items())
    result, gradients = f"f64[{', '.join(map(str, shape))}]", ", ".join(types[name] for name in floats)
    listed = f"[{', '.join(floats)}]"
    return f"""{cases.HELPERS}
func plain({arguments}) -> {result}:
    return {formula}

func first({arguments}, seed: {result}) -> ({gradients},):
    return grad(plain({", ".join(names)}), {listed}, seed)

func second({arguments}, seed: {result}) -> ({gradients},):
    once = grad(plain({", ".join(names)}), {listed}, seed)
    return grad(once, {listed}, once)
"""


def as_list(outputs):
    return [outputs] if torch.is_tensor(outputs) else list(outputs)


class Rules(unittest.TestCase):
    def agree(self, found, wanted):
        for each, expected in zip(as_list(found), wanted, strict=True):
            torch.testing.assert_close(each, expected.to(each.device), rtol=1e-6, atol=1e-7)

    def check(self, table, twice=True):
        for formula, meaning in table:
            with self.subTest(formula):
                names = [name for name in inspect.signature(meaning).parameters if name in cases.VALUES]
                values = [cases.VALUES[name][1] for name in names]
                values = [
                    each.double().clone().requires_grad_() if each.is_floating_point() else each for each in values
                ]
                floats = [each for each in values if each.requires_grad]
                result = meaning(*values)
                seed = cases.normal(*result.shape, seed=99)
                once = torch.autograd.grad(result, floats, seed, create_graph=True, materialize_grads=True)
                source = source_of(formula, names, result.shape)
                given = [each.detach() for each in (*values, seed)]

                interpreted = tile.compile(source, host="interp")
                self.agree(interpreted.first(*given), once)
                if twice:
                    squares = sum((each**2).sum() for each in once) / 2 + 0 * sum(each.sum() for each in floats)
                    self.agree(interpreted.second(*given), torch.autograd.grad(squares, floats))

                # The two passes, fused.
                moved = [each.detach().to(DEVICE).requires_grad_(each.requires_grad) for each in values]
                found = tile.compile(source).plain(*moved)
                self.agree(found, [result])
                self.agree(torch.autograd.grad(found, [x for x in moved if x.requires_grad], seed.to(DEVICE)), once)

    def test_elementwise(self):
        self.check(cases.ELEMENTWISE)

    def test_kinks_ties_and_masked_rows(self):
        self.check(cases.KINKS, twice=False)

    def test_moves_and_stores(self):
        self.check(cases.MOVES)

    def test_reductions_and_scans(self):
        self.check(cases.SUMS)

    def test_products_and_windows(self):
        self.check(cases.PRODUCTS)
