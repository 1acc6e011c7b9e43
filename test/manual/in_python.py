"""Runs the manual's examples in Python, in order. It needs the wheel, PyTorch, JAX and transformers.

A block whose last line ends in a comment such as `# ProgramError: text ...` must raise that.
"""

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import jax
import tile
import torch
from pages import PAGES, ROOT, Block, blocks_of, save

sys.path.append(str(ROOT / "test/python"))
from common import programs  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYER = "func layer(x: f32[M, K], w: f32[K, N]) -> f32[M, N]:\n    return tanh(x @ w)\n"


def given(page: str, text: str) -> dict[str, Any]:
    """What a block takes for granted."""

    def tensor(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, dtype=dtype, device=DEVICE, requires_grad=True)

    if page == "docs/torch-compile.md" and "input_ids" in text:
        from transformers import GPT2Config, GPT2LMHeadModel

        config = GPT2Config(n_layer=1, n_head=1, n_embd=16, n_positions=8, vocab_size=16)
        return {"model": GPT2LMHeadModel(config).to(DEVICE), "input_ids": torch.arange(8, device=DEVICE)[None]}
    if "jax." in text:
        return {"x": jax.numpy.ones((3, 4)), "w": jax.numpy.ones((4, 5))}
    if "module.layer" in text:
        return {"x": tensor(3, 4), "w": tensor(4, 5), "module": tile.compile(LAYER, host="interp")}
    if "attend(q, k, v)." in text:
        return {name: tensor(1, 2, 20, 64, dtype=torch.bfloat16) for name in "qkv"}
    if "torch.save" in text:
        (model := torch.nn.Module()).affine = programs().affine
        return {"model": model}
    return {"affine": programs().affine, "x": torch.ones(8, dtype=torch.float16, device=DEVICE), "w": tensor(8)}


class Manual(unittest.TestCase):
    def execute(self, page: str, block: Block, names: dict[str, Any]) -> None:
        text = block.text.replace('device="cuda"', f'device="{DEVICE}"')
        Path("model.py").write_text(text, encoding="utf-8")
        code = compile(text, "model.py", "exec")
        names |= given(page, text)
        if raised := re.search(r"# (\w+Error): (.*?)( \.\.\.)?\n$", text):
            with self.assertRaisesRegex(Exception, re.escape(raised[2])) as caught:
                exec(code, names)
            self.assertEqual(type(caught.exception).__name__, raised[1])
        else:
            exec(code, names)

    def test_each_page(self) -> None:
        for page in PAGES:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                Path("examples").symlink_to(ROOT / "examples")
                Path("layer.tile").write_text(LAYER)
                names: dict[str, Any] = {"tile": tile, "torch": torch, "jax": jax}
                for block in blocks_of(page):
                    if block.kind == "tile":
                        save(block, Path(folder))
                    if block.kind == "python":
                        with self.subTest(block.place):
                            self.execute(page, block, names)
                os.chdir(ROOT)


if __name__ == "__main__":
    unittest.main()
