"""Trains examples/train and the same model in PyTorch, from the same weights and batches, and compares them."""

import os
import sys

import host
import numpy as np

try:
    import torch
    import torch.nn.functional as F
except ImportError:
    python = host.options.build.resolve() / "frameworks" / "bin" / "python"
    if python.exists() and sys.executable != str(python):
        os.execv(python, [python, "-B", *sys.argv])
    print("Skipped: there is no PyTorch. `tools/dev frameworks` installs it.")
    sys.exit(host.SKIPPED)


def split_mix(seed, index):
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def batch_at(text, step, seed, rows, context):
    starts = [split_mix(seed, step * rows + row) % (len(text) - context) for row in range(rows)]
    return torch.tensor([list(text[start : start + context + 1]) for start in starts])


def loss_of(w, text, heads):
    def norm(x, gain):
        return F.rms_norm(x, gain.shape, gain, 1e-5)

    x = F.embedding(text[:, :-1], w["embed"]) + w["place"]
    for i in range(len(w["qkv"])):
        parts = (norm(x, w["gain1"][i]) @ w["qkv"][i]).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2) @ w["mix"][i]
        x = x + F.gelu(norm(x, w["gain2"][i]) @ w["up"][i]) @ w["down"][i]
    return F.cross_entropy((norm(x, w["gain3"]) @ w["head"]).flatten(0, 1), text[:, 1:].flatten())


def train_in_torch(text, start, steps, *, seed, batch, context, heads, rate, warmup, decay, **_):
    """Gives what a checkpoint would hold."""
    weights = {name: torch.tensor(start[name], requires_grad=True) for name in start if name + "_m" in start}
    groups = [{"params": [w], "weight_decay": 0 if name.startswith("gain") else decay} for name, w in weights.items()]
    optimizer = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), eps=1e-8)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / warmup))
    losses = []
    for step in range(steps):
        loss = loss_of(weights, batch_at(text, step, seed, batch, context), heads)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    state = {"losses": np.array(losses)}
    for name, w in weights.items():
        state[name] = w.numpy(force=True)
        for suffix, key in (("_m", "exp_avg"), ("_v", "exp_avg_sq")):
            state[name + suffix] = optimizer.state[w][key].numpy(force=True)
    return state


class Compared(host.WithText):
    def compare(self, steps, kind, loss_gap, tensor_gap):
        """The loss hardly feels a small weight's gradient, so this compares every weight and moment too."""
        start = self.train(steps=0, type=kind)
        expected = train_in_torch(self.text, start, steps, **self.settings)
        found = self.train(steps=steps, type=kind)
        self.assertEqual(found.keys(), expected.keys())
        losses = found.pop("losses")
        gap = np.abs(losses / expected["losses"] - 1).max()
        norm = np.linalg.norm
        gaps = {name: norm(found[name] - expected[name]) / norm(expected[name] - start[name]) for name in found}
        worst = max(gaps, key=gaps.get)
        print(f"{kind}, {steps} steps: the loss went from {losses[0]:.3f} to {losses[-1]:.3f}.")
        print(f"The largest relative gaps are {gap:.1e} in it, and {gaps[worst]:.1e} in the change of `{worst}`.")
        self.assertLess(gap, loss_gap)
        self.assertLess(gaps[worst], tensor_gap, worst)
        return losses


class Long(Compared):
    settings = dict(layers=2, heads=2, width=32, context=16, batch=4, seed=7, rate=3e-3, warmup=20, decay=0.1)

    def test_f32(self):
        losses = self.compare(200, "f32", 1e-4, 1e-2)
        self.assertLess(losses[-10:].mean(), losses[0] / 4)

    def test_bf16(self):
        # PyTorch's own autocast to bf16 strays 1.1% from its f32 here.
        self.compare(200, "bf16", 3e-2, 0.3)


class Usual(Compared):
    """What the example trains on a GPU when it is given no options."""

    # On the small grammar, this model is chaotic: a change in the weights' last bits moves PyTorch's own loss by 28%.
    text = (host.ROOT / "docs" / "language.md").read_bytes()
    settings = dict(layers=4, heads=4, width=256, context=256, batch=32, seed=0, rate=2e-3, warmup=20, decay=0.1)

    def test_bf16(self):
        with torch.device("cuda"):
            self.compare(200, "bf16", 1e-2, 0.3)


class Short(Compared):
    settings = dict(layers=1, heads=2, width=16, context=16, batch=2, seed=1, rate=1e-2, warmup=2, decay=0.1)

    def test_bf16(self):
        # Adam's first steps go by a gradient's sign, so rounding turns a few of them round.
        self.compare(3, "bf16", 1e-3, 0.3)


if __name__ == "__main__":
    torch.set_num_threads(1)
    host.main()
