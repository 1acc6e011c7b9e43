"""A plan that stores a vocabulary's logits in chunks is right at every size."""

import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import call, open_entry, options, place, random  # noqa: E402

SOURCE = """
func f(x: bf16[M, C], w: bf16[V, C], labels: i32[M]) -> f32[]:
    return sum(cross_entropy(x @ w.T, labels))
"""


class Chunks(harness.ExampleTest):
    def test_chunks_that_are_whole_partial_and_empty(self):
        source, module = (Path(harness.scratch.name, name) for name in ("f.tile", "f.ptx"))
        source.write_text(SOURCE)
        command = [options.build / "bin" / "tilec", source, "--grad", "--arch", options.arch]
        command += ["--like", "x=zeros:4096x2048", "--like", "w=zeros:65536x2048"]
        subprocess.run([*command, "-o", module], check=True)
        self.assertIn("min(", subprocess.check_output([*command, "--emit", "groups"], text=True))
        forward, backward = (open_entry(module, name) for name in ("f_forward", "f_backward"))
        for rows, classes in [(70, 700), (5, 41), (33, 1536)]:
            x, w = (place("bf16", random.standard_normal((n, 24)) / 2) for n in (rows, classes))
            labels = random.integers(classes, size=rows)
            arguments = x, w, place("i32", labels)
            dx, dw = call(backward, *arguments, *call(forward, *arguments), place("f32", np.array(1.0)))
            slopes = harness.softmax(x.values @ w.values.T) - np.eye(classes)[labels]
            self.compare(dx, slopes @ w.values, 4 * harness.TOLERANCE["bf16"])
            self.compare(dw, slopes.T @ x.values, 4 * harness.TOLERANCE["bf16"])


if __name__ == "__main__":
    harness.main()
