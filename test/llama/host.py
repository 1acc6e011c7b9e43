"""Runs examples/llama on a tiny model with random weights, in Hugging Face's format."""

import argparse
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import reference
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools" / "bench"))
from libtile import Device, Library  # noqa: E402

SKIPPED = 77  # ctest's exit status for a test that cannot run here.
# No size is a whole number of tiles, and the heads together are not as wide as the model.
CONFIG: reference.Config = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 40, "intermediate_size": 52}
CONFIG |= {"num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 12, "vocab_size": 601}
CONFIG |= {"max_position_embeddings": 90, "rms_norm_eps": 1e-2, "rope_theta": 300.0, "rope_scaling": None}
options = argparse.Namespace()

Words = str | bytes | Path | float
Answer = tuple[list[int], list[int]]


def byte_tokeniser() -> Tokenizer:
    tokeniser = Tokenizer(models.BPE({c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    tokeniser.pre_tokenizer, tokeniser.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return tokeniser


class WithModel(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.write_model()
        byte_tokeniser().save(str(self.folder / "tokenizer.json"))

    def write_json(self, name: str, contents: object) -> None:
        (self.folder / name).write_text(json.dumps(contents))

    def write_model(self, **changes: object) -> None:
        self.config = CONFIG | changes
        self.weights = reference.random_weights(self.config)
        self.write_json("config.json", self.config)
        save_file(self.weights, self.folder / "model.safetensors")

    def host(self, *words: Words) -> subprocess.CompletedProcess[bytes]:
        command = [options.build / "bin" / "llama", "--model", self.folder, "--device", options.device]
        command += ["--arch", options.arch] if options.arch else []
        command += [word if isinstance(word, bytes) else str(word) for word in words]
        return subprocess.run(command, capture_output=True)

    def ids(self, *words: Words) -> list[Answer]:
        """Each prompt's tokens, and its answer's."""
        done = self.host("--ids", *words)
        self.assertEqual(done.returncode, 0, done.stderr.decode())
        halves = (line.split(b"|") for line in done.stdout.splitlines())
        return [([*map(int, prompt.split())], [*map(int, answer.split())]) for prompt, answer in halves]

    def refuses(self, message: str, *words: Words, status: int = 1) -> None:
        done = self.host(*words or ["Hello"])
        self.assertIn(message, done.stderr.decode())
        self.assertEqual((done.returncode, done.stdout), (status, b""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="interp")
    parser.add_argument("--arch", default="")
    _, rest = parser.parse_known_args(namespace=options)
    if options.device == "cuda" and "simulator" in (why := Device(Library(options.build), "auto").description):
        print(f"Skipped: `auto` is {why}")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *rest])
