"""Runs examples/train as a user would: its files, going on from a checkpoint, and what it refuses."""

import os
import resource
import signal
import subprocess
from xml.etree import ElementTree

import host
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

SIZES = dict(layers=1, heads=2, width=8, context=8)
METADATA = {name: str(size) for name, size in SIZES.items()}
RESUME = ("--from", "model.safetensors")


class Tiny(host.WithText):
    settings = SIZES | dict(batch=2, steps=3)

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def refuses(self, message, *words, status=1, **settings):
        """It must also leave every file as it was, and add none."""
        before = self.files()
        done = self.host(*words, **settings)
        self.assertIn(message, done.stderr)
        self.assertEqual(done.returncode, status)
        self.assertEqual(self.files(), before)


class Runs(Tiny):
    def points(self):
        line = ElementTree.parse(self.folder / "loss.svg").find("{http://www.w3.org/2000/svg}polyline")
        return np.array([point.split(",") for point in line.get("points").split()], float)

    def test_the_defaults(self):
        done = self.host(**dict.fromkeys(self.settings) | dict(steps=5, device=None))
        self.assertRegex(done.stderr, r"step 5 of 5, loss \d\.\d+")
        self.assertEqual(sorted(self.files()), ["loss.svg", "model.safetensors", "text"])
        losses = load_file(self.folder / "model.safetensors")["losses"]
        self.assertLess(np.corrcoef(self.points()[:, 1], losses)[0, 1], -0.999)

    def test_the_metadata_gives_the_sizes(self):
        self.train()
        with safe_open(self.folder / "model.safetensors", "numpy") as file:
            self.assertEqual(file.metadata(), METADATA)

    def test_going_on_is_as_an_unbroken_run(self):
        whole = self.train(steps=7, output="whole")
        self.train(steps=3)
        np.testing.assert_equal(self.train(*RESUME, steps=4, **dict.fromkeys(SIZES)), whole)
        self.assertEqual(len(self.points()), 7)

    def test_a_long_run_is_drawn_as_means(self):
        tensors = self.train() | {"losses": np.linspace(5, 1, 30_000, dtype=np.float32)}
        save_file(tensors, self.folder / "model.safetensors", METADATA)
        self.train(*RESUME, steps=0)
        self.assertEqual(len(self.points()), 1000)

    def test_the_seed_matters(self):
        self.assertFalse(np.array_equal(self.train(seed=1, steps=0)["qkv"], self.train(seed=2, steps=0)["qkv"]))

    def test_the_shortest_text(self):
        (self.folder / "text").write_bytes(b"\0\xff3456789")
        self.train()

    def test_a_link_is_followed(self):
        self.train(output="real", steps=0)
        (self.folder / "link").symlink_to("real")
        self.train(output="link")
        self.assertEqual(len(load_file(self.folder / "real")["losses"]), 3)

    def test_an_interrupt_saves(self):
        with subprocess.Popen(self.command(steps=10**9), cwd=self.folder, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stderr if line.startswith("step"))
            run.send_signal(signal.SIGINT)
            rest = run.stderr.read()
        self.assertEqual(run.returncode, 128 + signal.SIGINT)
        self.assertIn(f"Saved step {len(load_file(self.folder / 'model.safetensors')['losses'])} in", rest)


class GoodCheckpointsSurvive(Tiny):
    def test_divergence(self):
        self.train()
        self.refuses("diverged after step 5, with a loss of NaN", *RESUME, rate=1e30)
        self.refuses("diverged after step 4, with weights that are huge", *RESUME, rate=1e30, save_every=1)
        self.refuses("model.safetensors was not written", rate=1e30, decay=1e30)

    def test_divergence_in_the_last_update(self):
        self.train()
        self.refuses("diverged after step 4", *RESUME, rate=1e30, steps=1)
        self.refuses("diverged after step 4", *RESUME, rate=1e4, steps=1)

    def test_a_weight_that_the_loss_does_not_read(self):
        tensors = self.train()
        tensors["embed_v"][0] = -1
        save_file(tensors, self.folder / "model.safetensors", METADATA)
        self.refuses("with weights that are huge or NaN", *RESUME)

    def test_a_late_divergence_leaves_the_last_sound_step(self):
        done = self.host(rate=1000, warmup=10_000, decay=0, steps=1000, save_every=2)
        steps = len(load_file(self.folder / "model.safetensors")["losses"])
        self.assertIn(f"model.safetensors holds step {steps};", done.stderr)
        self.train(*RESUME, steps=0)

    def test_a_write_that_fails_halfway(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

        self.train()
        before = self.files()
        done = subprocess.run(self.command(*RESUME), cwd=self.folder, preexec_fn=limit_files, capture_output=True)
        self.assertIn(b"model.safetensors: it cannot be written", done.stderr)
        self.assertEqual(self.files(), before)


class Refusals(Tiny):
    def test_texts(self):
        self.refuses("absent: there is no such file", text="absent")
        self.refuses(".: there is no such file", text=".")
        (self.folder / "text").write_bytes(b"")
        self.refuses("text: it is empty")
        (self.folder / "text").write_bytes(b"12345678")
        self.refuses("text: it is too short: a context of 8 needs 9 bytes, and it has 8")

    def test_options(self):
        self.refuses("unknown option `--step`", "--step", status=2)
        self.refuses("`--seed` needs a value", "--seed", status=2)
        self.refuses("name one text file", "another", status=2)
        self.refuses("`--steps` takes a whole number from 0 to 1000000000, not `1e3`", steps="1e3", status=2)
        self.refuses("`--width` takes a whole number from 1", width=0, status=2)
        self.refuses("`--rate` takes a number from 0", rate="nan", status=2)
        self.refuses("`--type` takes f32 or bf16, not `f16`", type="f16", status=2)
        self.refuses("the width, 8, must be a multiple of the heads, 3", heads=3)
        self.refuses("abacus", device="abacus")

    def test_outputs(self):
        os.mkfifo(self.folder / "pipe")
        self.refuses("absent/model: it cannot be written", output="absent/model")
        self.refuses("pipe: it cannot be written: it is not a regular file", plot="pipe")
        self.refuses("the checkpoint would replace the text", output="./text")
        self.refuses("the plot would replace", plot="model.safetensors")

    def test_checkpoints(self):
        self.refuses("cannot read `model.safetensors`: No such file", *RESUME)
        self.refuses("`text`: it is not a .safetensors file", "--from", "text")
        good, path = self.train(), self.folder / "model.safetensors"
        self.refuses("it was made with `--heads 2`, not 4", *RESUME, heads=4)
        path.write_bytes(path.read_bytes()[:-1])
        self.refuses("it stops short", *RESUME)
        for message, changes, metadata in [
            ("its metadata gives no `layers`", {}, None),
            ("`mix` has the shape [8,8], where the model needs [1,8,8]", {"mix": good["mix"][0]}, METADATA),
            ("it has no tensor `up_v`", {"up_v": None}, METADATA),
            ("it has no tensor `losses`", {"losses": None}, METADATA),
            ("it holds a NaN", {"head": good["head"] * np.float32("nan")}, METADATA),
        ]:
            save_file({name: array for name, array in (good | changes).items() if array is not None}, path, metadata)
            self.refuses(message, *RESUME)


class OnDevice(Tiny):
    settings = Tiny.settings | dict(width=16, context=16)

    def test_it_follows_the_interpreter(self):
        expected = self.train(type="bf16", warmup=0, device="interp", arch=None)
        found = self.train("--deterministic", type="bf16", warmup=0)
        np.testing.assert_allclose(found["losses"], expected["losses"], rtol=1e-3)
        np.testing.assert_allclose(found["embed_m"], expected["embed_m"], atol=0.03 * np.abs(expected["embed_m"]).max())


if __name__ == "__main__":
    host.main()
