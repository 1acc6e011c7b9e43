"""The examples' code is coalesced, free of bank conflicts and spills, and on tensor cores. No clock is involved."""

import os
import re
import subprocess

import harness
from harness import options
from layouts import misaligned

SECTOR = 32
ATTENTIONS = [{"D": depth, "CAUSAL": causal} for depth in (64, 128) for causal in (False, True)]


class Counters(harness.ExampleTest):
    def count(self, example, sizes, stored, **more):
        self.check(example, sizes, ahead=True, **more)
        counters = options.device.counters()
        self.assertEqual(counters["global_store_bytes"], stored)
        self.assertEqual(counters["global_store_sectors"] * SECTOR, stored)
        self.assertEqual(counters["global_load_sectors"] * SECTOR, counters["global_load_bytes"])
        self.assertEqual(counters["bank_conflicts"], 0)
        return counters

    def test_vector_add(self):
        counters = self.count("vector_add", (8192,), 4 * 8192, kind="f32")
        self.assertEqual(counters["global_load_bytes"], 2 * 4 * 8192)

    def test_softmax_reads_once(self):
        for columns in (1024, 16384):
            counters = self.count("softmax", (8, columns), 2 * 8 * columns)
            self.assertEqual(counters["global_load_bytes"], 2 * 8 * columns)

    def test_long_odd_rows_are_read_once_in_vectors(self):
        rows, columns = 140, 20001
        x = harness.place("bf16", (rows, columns))
        source = "func rows(x: bf16[140, N]) -> bf16[140, N]:\n    return softmax(x)"
        self.compare(harness.call(source, x)[0], harness.softmax(x.values), harness.TOLERANCE["bf16"])
        counters = options.device.counters()
        self.assertEqual(counters["global_load_bytes"], 2 * rows * columns)
        self.assertLess(counters["global_load_sectors"] * SECTOR, 1.02 * counters["global_load_bytes"])

    def test_matmul(self):
        counters = self.count("matmul", (256, 512, 256), 2 * 256 * 512)
        self.assertEqual(counters["tensor_core_flops"], 2 * 256 * 512 * 256)
        self.assertGreater(counters["bulk_copies"], 0)

    def test_general_matmul_is_on_tensor_cores_without_tma(self):
        self.check("matmul", (256, 512, 256), misaligned, ahead=True)
        self.assertEqual(options.device.counters()["tensor_core_flops"], 2 * 256 * 512 * 256)
        self.assertEqual(options.device.counters()["bulk_copies"], 0)

    def test_attention(self):
        for each in ATTENTIONS:
            with self.subTest(**each):
                depth, whole = each["D"], 4 * 768 * 768 * each["D"]
                counters = self.count("attn", (1, 1, 768, 768, depth), 2 * 768 * depth, CAUSAL=each["CAUSAL"])
                self.assertGreater(counters["bulk_copies"], 0)
                if each["CAUSAL"]:
                    self.assertTrue(whole / 2 < counters["tensor_core_flops"] < whole * 3 / 4)
                else:
                    self.assertEqual(counters["tensor_core_flops"], whole)


class Assembly(harness.ExampleTest):
    def assemble(self, example, **definitions):
        with self.subTest(example, **definitions):
            command = [options.ptxas, "-v", "-arch=sm_90a", harness.compiled(example, **definitions), "-o", os.devnull]
            done = subprocess.run(command, capture_output=True, text=True)
            report = done.stdout + done.stderr
            self.assertEqual(done.returncode, 0, report)
            spills = re.findall(r"(\d+) bytes spill stores, (\d+) bytes spill loads", report)
            self.assertEqual(spills, [("0", "0")] * report.count("Compiling entry function"), report)
            self.assertGreaterEqual(len(spills), 2, report)
            self.assertNotRegex(report, r"C75\d\d|warning")

    def test_every_example_with_its_defaults(self):
        for source in sorted((harness.ROOT / "examples").glob("*.tile")):
            self.assemble(source.stem)

    def test_attention(self):
        for each in ATTENTIONS:
            self.assemble("attn", **each)

    def test_long_softmax(self):
        self.assemble("softmax", N=16384)


if __name__ == "__main__":
    harness.main()
