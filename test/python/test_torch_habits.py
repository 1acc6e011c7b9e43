"""Operators in a model that is copied, saved, autocast, mapped, checkpointed or distributed."""

import copy
import functools
import io
import pickle
import tempfile
import unittest

import tile
from common import programs
from torch_common import DEVICE, same, tensor, torch

MODULE = tile.compile("""
    func layer[T = f32](x: T[M, K], w: T[K, N], gain: f32[N]) -> T[M, N]:
        return T(tanh(x @ w) * gain)
""")


def reference(x, w, gain):
    return (torch.tanh(x.float() @ w.float()) * gain).to(x.dtype)


class Model(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.first = layer, torch.nn.Linear(13, 10, device=DEVICE)
        self.w, self.gain = torch.nn.Parameter(tensor(10, 7) / 3), torch.nn.Parameter(tensor(7))

    def forward(self, x):
        return self.layer(self.first(x), self.w, self.gain)


def results(model, x, call=None):
    y = (model if call is None else call)(x)
    return y, *torch.autograd.grad(y.float().sin().sum(), list(model.parameters()))


def tripled(ctx, gradient):
    return 3 * gradient


def load_and_train(_, saved, negate):
    x = tensor(9, 13)
    same(results(torch.load(io.BytesIO(saved), weights_only=False), x), results(Model(reference), x))
    y = negate(x[0])
    same(y, -x[0])
    same(torch.autograd.grad(negate(x.requires_grad_()[0]).sum(), x)[0][0], torch.full_like(y, 3))
    same(torch.ops.habits.negate(x[0]), -x[0])


def train_on(rank, ranks, store, layer):
    from torch.distributed.fsdp import fully_shard

    torch.distributed.init_process_group("gloo" if DEVICE == "cpu" else "nccl", f"file://{store}", None, ranks, rank)
    mesh, x, whole = torch.distributed.init_device_mesh(DEVICE, (ranks,)), tensor(ranks, 5, 13), Model(reference)
    (whole(x).sin().sum() / ranks).backward()
    # Small buckets make PyTorch cut the graph that it gives the backend.
    torch.distributed._DEFAULT_FIRST_BUCKET_BYTES, backend = 100, tile.Backend()
    parallel = functools.partial(torch.nn.parallel.DistributedDataParallel, bucket_cap_mb=1e-4)
    for model in (
        parallel(Model(layer)),
        fully_shard(Model(layer), mesh=mesh),
        torch.compile(parallel(Model(reference)), backend=backend),
        torch.compile(fully_shard(Model(reference), mesh=mesh), backend=backend),
    ):
        for _ in range(2):
            model.zero_grad()
            model(x[rank]).sin().sum().backward()
        for ours, theirs in zip(model.parameters(), whole.parameters(), strict=True):
            same(getattr(ours.grad, "full_tensor", ours.grad.clone)(), theirs.grad)
    assert "tanh" in backend.source
    torch.distributed.destroy_process_group()


class Habits(unittest.TestCase):
    layer = tile.torch_op(MODULE.layer)

    def test_copies_share_an_operator(self):
        model = Model(self.layer)
        self.assertIs(copy.deepcopy(model).layer, self.layer)
        self.assertIs(pickle.loads(pickle.dumps(model)).layer, self.layer)
        plain, x = Model(MODULE.layer), tensor(9, 13)
        same(results(plain, x), results(pickle.loads(pickle.dumps(plain)), x))

    def test_another_process_loads_a_model_and_a_rule(self):
        saved, negate = io.BytesIO(), tile.torch_op(programs().negate, "habits::negate")
        negate.register_autograd(tripled)
        torch.save(Model(self.layer), saved)
        torch.multiprocessing.spawn(load_and_train, (saved.getvalue(), negate))

    def test_autocast(self):
        def cast(x, w, gain):
            with torch.autocast(DEVICE, enabled=False):
                return reference(x, w.to(x.dtype), gain)

        x, model = tensor(9, 13), Model(self.layer)
        with torch.autocast(DEVICE, torch.bfloat16):
            wanted = results(Model(cast), x)
            for call in (model, torch.compile(model, backend="aot_eager", fullgraph=True)):
                torch.testing.assert_close(results(model, x, call), wanted, rtol=3e-2, atol=3e-2)
            x, w, gain = tensor(9, 10), model.w, model.gain.bfloat16()
            self.assertEqual(self.layer(x, w, gain).dtype, torch.float32)
            forced = tile.torch_op(MODULE.layer)
            forced.register_autocast(DEVICE, torch.bfloat16)
            self.assertEqual(forced(x, w, gain).dtype, torch.bfloat16)

    def test_vmap(self):
        model, x = Model(self.layer), tensor(9, 3, 13)
        same(results(model, x, torch.vmap(model, in_dims=1)), results(Model(reference), x.transpose(0, 1)))
        same(torch.vmap(tile.torch_op(programs().moments))(x), (x.sum(1), x.square().sum((1, 2))))

    def test_checkpoints(self):
        from torch.utils.checkpoint import checkpoint

        for layer in (self.layer, MODULE.layer):
            for reentrant in (False, True):
                models, x = [Model(layer), Model(reference)], tensor(9, 13).requires_grad_()
                for model in models:
                    checkpoint(model, x, use_reentrant=reentrant).sin().sum().backward()
                same(*([each.grad for each in model.parameters()] for model in models))

    def test_ddp_and_fsdp(self):
        ranks = 2 if DEVICE == "cpu" else 1  # NCCL takes one process for each GPU.
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(train_on, (ranks, f"{folder}/store", self.layer), ranks)
