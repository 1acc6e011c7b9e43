"""What the tests of PyTorch share. They run on the GPU if there is one."""

import unittest

from common import randn, require

torch = require("torch")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = unittest.skipUnless(DEVICE == "cuda", "there is no GPU")


def tensor(*shape, seed=0):
    return torch.tensor(randn(*shape, seed=seed), device=DEVICE)


def same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)
