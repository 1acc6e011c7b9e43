"""Runs examples/gpt2 on a tiny model with random weights, in Hugging Face's format, and compares with NumPy."""

import argparse
import http.server
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np
import reference

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools" / "bench"), str(ROOT / "test" / "conformance")]
from case import bf16  # noqa: E402
from decoding import BYTES, random_weights, upper_halves, write_model  # noqa: E402
from libtile import Device, Library  # noqa: E402

SKIPPED = 77  # ctest's exit status for a test that cannot run here.
FILES = ["config.json", "vocab.json", "merges.txt", "model.safetensors"]
# No size is a whole number of tiles, and the context is longer than one block of attention.
CONFIG = {"n_layer": 2, "n_head": 3, "n_embd": 24, "n_inner": 50, "n_positions": 135, "vocab_size": 601}
CONFIG["layer_norm_epsilon"] = 1e-2
WEIGHTS = random_weights(CONFIG)


class WithModel(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        write_model(self.folder, CONFIG, WEIGHTS)

    def host(self, prompt, *flags):
        command = [options.build / "bin" / "gpt2", "--model", self.folder, "--device", options.device]
        return subprocess.run([*command, "--arch", options.arch, *flags, "--", prompt], capture_output=True)

    def ids(self, prompt, count, *flags):
        done = self.host(prompt, "--ids", "--tokens", str(count), *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [int(word) for word in done.stdout.split()]

    def compare(self, prompt, count, weights, tolerance, *flags):
        """Gives the tokens, once every step's logits and choice are found right."""
        tokens = self.ids(prompt, count, "--logits", self.folder / "logits", *flags)
        found = np.fromfile(self.folder / "logits", np.float32).reshape(-1, CONFIG["vocab_size"])
        np.testing.assert_allclose(found, reference.logits(weights, CONFIG, tokens[:-1]), rtol=0, atol=tolerance)
        self.assertEqual(tokens, [*prompt.encode(), *found.argmax(1)[len(prompt) - 1 :]])
        return tokens


class Numbers(WithModel):
    def test_f32_until_the_context_is_full(self):
        tokens = self.compare("Hello", 1000, WEIGHTS, 1e-4)
        self.assertEqual(len(tokens), CONFIG["n_positions"] + 1)
        self.assertGreater(len(set(tokens)), 20)

    def test_bf16(self):
        # What is left is the rounding of the cache.
        rounded = {name: bf16(array) for name, array in WEIGHTS.items()}
        self.assertEqual(len(self.compare("H", 12, rounded, 2e-2, "--type", "bf16")), 13)


class Files(WithModel):
    def refuses(self, message, prompt="Hello", *flags, status=1):
        done = self.host(prompt, *flags)
        self.assertIn(message, done.stderr.decode())
        self.assertEqual(done.returncode, status)

    def test_f16_with_prefixed_names(self):
        halves = {name: array.astype(np.float16) for name, array in WEIGHTS.items()}
        write_model(self.folder, CONFIG, {f"transformer.{name}": array for name, array in halves.items()})
        self.compare("Hello", 2, halves, 1e-4)

    def test_bf16(self):
        rounded = {name: bf16(array) for name, array in WEIGHTS.items()}
        write_model(self.folder, CONFIG, {name: upper_halves(array) for name, array in rounded.items()})
        self.compare("Hello", 2, rounded, 1e-4)

    def test_stops_at_the_last_token(self):
        tokens = self.ids("Hello", 9)
        write_model(self.folder, CONFIG | {"eos_token_id": tokens[8]}, WEIGHTS)
        self.assertEqual(self.ids("Hello", 9), tokens[: tokens.index(tokens[8], 5) + 1])

    def test_missing_or_truncated(self):
        for name in FILES:
            whole = (self.folder / name).read_bytes()
            for length in [] if name == "merges.txt" else [0, 5, 100, len(whole) - 1]:
                (self.folder / name).write_bytes(whole[:length])
                self.refuses("stops short")
            (self.folder / name).unlink()
            self.refuses(f"{name}`: No such file" if name == FILES[-1] else f"{name}: there is no such file")
            (self.folder / name).write_bytes(whole)

    def test_wrong_config(self):
        for change, message in [
            ({"n_layer": 3}, "it has no tensor `h.2.ln_1.weight`"),
            ({"n_embd": 48}, "`wte.weight` has the shape [601,24], where the model needs [601,48]"),
            ({"n_head": 0}, "`n_head` must be a whole number"),
            ({"n_head": 5}, "`n_embd` must be a multiple of `n_head`"),
            ({"vocab_size": 100}, "vocab.json: every token must be a whole number below"),
            ({"activation_function": "relu"}, '`activation_function` must be "gelu_new"'),
        ]:
            write_model(self.folder, CONFIG | change, WEIGHTS)
            self.refuses(message)

    def test_wrong_command(self):
        self.refuses("the prompt is empty", "")
        self.refuses("the prompt has 136 tokens, and the model reads at most 135", "x" * 136)
        self.refuses("the prompt is not UTF-8", b"caf\xe9")
        self.refuses("it cannot be written", "Hello", "--logits", self.folder)
        self.refuses("`--tokens` takes a whole number", "Hello", "--tokens", "-1", status=2)
        self.refuses("unknown option `--token`", "Hello", "--token", status=2)


class Tokeniser(WithModel):
    merges = reference.learn_merges(reference.TEXTS, 250)
    tokens = [*(bytes([byte]) for byte in range(256)), *map(b"".join, merges), reference.MARKER.encode()]

    def setUp(self):
        def spell(token):
            return "".join(BYTES[byte] for byte in token)

        super().setUp()
        self.lines = ["#version: 0.2", *(f"{spell(left)} {spell(right)}" for left, right in self.merges)]
        (self.folder / "merges.txt").write_text("\n".join(self.lines), "utf-8")
        (self.folder / "vocab.json").write_text(json.dumps({spell(token): i for i, token in enumerate(self.tokens)}))

    def test_texts(self):
        pick, everything = random.Random(0), "".join(reference.TEXTS)
        slices = [everything[start : start + 3] for start in range(len(everything))]
        for text in reference.TEXTS + ["".join(pick.choices(slices, k=10)) for _ in range(30)]:
            with self.subTest(text):
                self.assertEqual([self.tokens[i] for i in self.ids(text, 0)], reference.tokenise(text, self.merges))
                self.assertEqual(self.host(text, "--tokens", "0").stdout.decode(), text + "\n")

    def test_damaged_merges(self):
        for lines, message in [(self.lines[:-1], b"it stops short"), ([*self.lines, "a"], b"line 252 does not merge")]:
            (self.folder / "merges.txt").write_text("\n".join(lines), "utf-8")
            self.assertIn(b"merges.txt: " + message, self.host("Hello").stderr)


class Script(WithModel):
    def test_fetches_resumes_and_remembers(self):
        folder, requests = self.folder, []

        class Hub(http.server.BaseHTTPRequestHandler):
            """Hangs up in the middle of the weights, unless it is asked to resume."""

            def do_GET(self):
                name = self.path.removeprefix("/openai-community/gpt2/resolve/main/")
                data, start = (folder / name).read_bytes(), int(self.headers.get("Range", "bytes=0-")[6:-1])
                requests.append((name, start))
                self.send_response(206 if start else 200)
                self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
                self.send_header("Content-Length", len(data) - start)
                self.end_headers()
                self.wfile.write(data[:1000] if name == FILES[-1] and not start else data[start:])

            def log_message(self, *_):
                pass

        with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}/", "no_proxy": "127.0.0.1"}
            settings |= {"XDG_CACHE_HOME": str(folder / "a cache"), "GPT2_HOST": str(options.build / "bin" / "gpt2")}
            command = [ROOT / "examples" / "gpt2" / "run", "--device", options.device, "Hello"]
            runs = [subprocess.run(command, env=os.environ | settings, capture_output=True) for _ in range(3)]
            server.shutdown()
        self.assertIn(b"Could not fetch model.safetensors", runs[0].stderr)
        self.assertEqual([run.returncode for run in runs], [1, 0, 0])
        self.assertEqual(requests, [*((name, 0) for name in FILES), (FILES[-1], 1000)])
        self.assertEqual([run.stdout for run in runs[1:]], [self.host("Hello").stdout] * 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="interp")
    parser.add_argument("--arch", default="")
    options, rest = parser.parse_known_args()
    if options.device == "cuda" and "simulator" in (why := Device(Library(options.build), "auto").description):
        print(f"Skipped: `auto` is {why}")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *rest])
