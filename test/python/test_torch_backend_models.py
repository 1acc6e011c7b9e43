"""Unchanged models of `transformers` and `timm`, in tiny configurations, under the backend.

Compiling them all takes minutes, so only one runs on the simulator here. `tools/bench/backend.py check` runs them all.
"""

import copy
import sys
import unittest
from pathlib import Path

import tile
from backend_common import compiled, tree_leaves
from common import require
from torch_common import DEVICE, torch

require("transformers")
require("timm")
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/bench"))
models = require("models")


def outcome(job, model, call):
    output = call(**job.inputs)
    gradients = torch.autograd.grad(job.loss(output), list(model.parameters()))
    return [each for each in tree_leaves(output) if torch.is_tensor(each)], gradients, list(model.buffers())


class Models(unittest.TestCase):
    def check(self, name, attention="sdpa", left=(), host="interp"):
        job = models.make(name, 2, 11, tiny=True, attention=attention, device=DEVICE)
        if name == "bert":
            job.inputs["attention_mask"] = torch.arange(11, device=DEVICE) < torch.tensor([[11], [7]], device=DEVICE)
        twin, (ours, backend) = copy.deepcopy(job.model), compiled(job.model, tile.Backend(host=host))
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            wanted = outcome(job, twin, twin)
        torch.testing.assert_close(outcome(job, job.model, ours), wanted, rtol=1e-3, atol=1e-4)
        self.assertEqual({line.split("`")[1] for line in backend.left}, set(left))
        self.assertIn("conv(" if name == "resnet18" else "softmax(", backend.source)

    def test_gpt2(self):
        self.check("gpt2", "eager")

    def test_smollm2(self):
        self.check("smollm2", "eager", host="sim")

    def test_bert(self):
        self.check("bert", "eager")

    def test_vit(self):
        self.check("vit")

    def test_resnet18(self):
        self.check("resnet18", left=["add_"])  # It counts its batches.
