"""What the numerical tests share. They stand on the examples' harness, and assume no tile size or candidates."""

import functools
import json
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import Placed, libtile, options  # noqa: E402

BF16, F16, F32 = (harness.TOLERANCE[kind] for kind in ("bf16", "f16", "f32"))
END = "// End of the Tile manifest\n"
main = harness.main


def counted(name):
    """A counter of the last call. Only the simulator has them."""
    return options.device.counters()[name]


def is_simulated():
    return options.name == "sim"


@functools.cache
def candidates_of(source, **definitions):
    """For each candidate of a func of one step, a module that takes it where it applies, and else does nothing."""
    header, text = harness.entry_of(source, **definitions).emit("ptx").split("\n", 1)
    comments, code = text.split(END)
    manifest = json.loads("".join(line.removeprefix("//") for line in comments.splitlines()))
    plan = manifest["entries"][0]["plan"]
    [candidates] = plan["steps"]
    modules = []
    for candidate in candidates:
        plan["steps"] = [[candidate, {"cost": "1e300"}]]
        modules.append(f"{header}\n// {json.dumps(manifest)}\n{END}{code}")
    return modules


def interpret(source, *arguments, **definitions):
    """The results of the unfused formula, as arrays."""
    device = libtile.Device(options.device.library, "interp")
    copies = [
        Placed(device, each.tensor.type, harness.dense, each.values.shape, each.values)
        if isinstance(each, Placed)
        else each
        for each in arguments
    ]
    return [result.download()[0] for result in harness.call(source, *copies, device=device, **definitions)]


class FusionTest(harness.ExampleTest):
    def assert_launches(self, *allowed):
        if is_simulated():
            self.assertIn(counted("kernel_launches"), allowed)

    def needs_counters(self):
        if not is_simulated():
            self.skipTest("only the simulator counts")
