"""What the tests of examples/train share: a scratch folder with a text, and a way to run the program there."""

import argparse
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77  # ctest's exit status for a test that cannot run here.

parser = argparse.ArgumentParser()
parser.add_argument("--build", type=Path, default=ROOT / "build")
parser.add_argument("--device", default="interp")
parser.add_argument("--arch")
options, unittest_flags = parser.parse_known_args()


def make_text():
    """Sentences of a small grammar, with bytes past 127 among them."""
    choose = random.Random(0).choice
    nouns, verbs = "tile warp café kernel naïve row".split(), "reads writes waits-for fuses".split()
    return "".join(f"The {choose(nouns)} {choose(verbs)} a {choose(nouns)}.\n" for _ in range(400)).encode()


TEXT = make_text()


class WithText(unittest.TestCase):
    settings, text = {}, TEXT

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        (self.folder / "text").write_bytes(self.text)

    def command(self, *words, text="text", **settings):
        """A setting of `None` is left out."""
        settings = {"device": options.device, "arch": options.arch} | self.settings | settings
        flags = [f for name, v in settings.items() if v is not None for f in ("--" + name.replace("_", "-"), str(v))]
        return [options.build.resolve() / "bin" / "train", text, *flags, *words]

    def host(self, *words, **settings):
        return subprocess.run(self.command(*words, **settings), cwd=self.folder, capture_output=True, text=True)

    def train(self, *words, output="model.safetensors", **settings):
        """Gives the checkpoint's tensors."""
        done = self.host(*words, output=output, **settings)
        self.assertEqual(done.returncode, 0, done.stderr)
        return load_file(self.folder / output)


def main():
    if options.device == "cuda":
        sys.path.append(str(ROOT / "tools" / "bench"))
        from libtile import Device, Library

        if "simulator" in (why := Device(Library(options.build), "auto").description):
            print(f"Skipped: `auto` is {why}")
            sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *unittest_flags])
