"""Compares a function under the backend of `torch.compile` with the same one in plain PyTorch."""

import warnings

import tile
from torch_common import tensor, torch

tree_leaves = torch.utils._pytree.tree_leaves


def outcome(function, arguments):
    """Its tensors, its arguments as it leaves them, and their gradients."""
    roots = [each.detach().requires_grad_(each.is_floating_point()) for each in arguments]
    given = [each.clone() for each in roots]
    outputs = [each for each in tree_leaves(function(*given)) if torch.is_tensor(each)]
    terms = [(each * tensor(*each.shape, seed=7)).sum() for each in outputs if each.requires_grad]
    wanted = [each for each in roots if each.requires_grad]
    gradients = torch.autograd.grad(sum(terms), wanted, materialize_grads=True) if terms else ()
    return outputs, given, gradients, [each.requires_grad for each in outputs]


def compiled(function, backend=None, **options):
    torch.compiler.reset()
    backend = backend or tile.Backend()
    return torch.compile(function, backend=backend, **options), backend


def check(function, *arguments, tolerance=1e-4, host="sim", **options):
    """Gives the backend."""
    ours, backend = compiled(function, tile.Backend(host=host), **options)
    with warnings.catch_warnings(action="error", category=tile.CompileWarning):
        found = outcome(ours, arguments)
    torch.testing.assert_close(found, outcome(function, arguments), rtol=tolerance, atol=tolerance, equal_nan=True)
    return backend
