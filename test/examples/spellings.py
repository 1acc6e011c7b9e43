"""Attention that is spelled another way is right, and gets the example's schedule and no more work."""

import re

import harness
from harness import ROOT, attention, blank, options, place

SPELLINGS = ROOT / "tools" / "bench" / "spellings.tile"
NAMES = re.findall(r"^kernel (\w+)", SPELLINGS.read_text(), re.MULTILINE)
EXAMPLE = ROOT / "examples" / "attn.tile"
# The instructions whose order decides what the tensor cores overlap with.
SCHEDULE = re.compile(r"wgmma\.(?:mma_async|commit_group|wait_group\S* \d)|\bex2\b")


class Spellings(harness.ExampleTest):
    def count(self, source, name, queries, keys, causal):
        inputs = [place("bf16", (1, 1, length, 128)) for length in (queries, keys, keys)]
        output = blank("bf16", (1, 1, queries, 128))
        harness.open_entry(source, name, CAUSAL=causal)(options.device, 0, *harness.values_of([*inputs, output]))
        tolerance = harness.TOLERANCE["bf16"] * harness.ATTENTION_FACTOR
        self.compare(output, attention(*(each.values for each in inputs), CAUSAL=causal), tolerance)
        return options.device.counters()

    def test_work(self):
        self.assertEqual(len(NAMES), 4)
        for case in ((500, 500, True), (100, 600, False)):
            example = self.count(EXAMPLE, None, *case)
            for name in NAMES:
                with self.subTest(name, case=case):
                    for counter, value in self.count(SPELLINGS, name, *case).items():
                        self.assertLessEqual(
                            value, example[counter] * (1.03 if counter == "instructions" else 1), counter
                        )

    def test_schedule(self):
        def schedule(source, name):
            """The fast variant's products and waits, and where between them the exponentials are."""
            steps = SCHEDULE.findall(harness.open_entry(source, name, CAUSAL=True).emit("ptx").split(".entry")[1])
            return [step for step, before in zip(steps, ["", *steps], strict=False) if not step == before == "ex2"]

        example = schedule(EXAMPLE, None)
        self.assertGreater(len(example), 16)
        for name in NAMES:
            with self.subTest(name):
                self.assertEqual(schedule(SPELLINGS, name), example)


if __name__ == "__main__":
    harness.main()
