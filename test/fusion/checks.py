"""What the numerical tests share. They stand on the examples' harness, and assume no tile size or candidates."""

import functools
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import Placed, libtile, options  # noqa: E402

BF16, F16, F32 = (harness.TOLERANCE[kind] for kind in ("bf16", "f16", "f32"))
main = harness.main


def counted(name):
    """A counter of the last call. Only the simulator has them."""
    return options.device.counters()[name]


def is_simulated():
    return options.name == "sim"


@functools.cache
def forced(source, rank):
    """The entry whose every step takes the schedule of that rank."""
    return libtile.Entry(options.device.library, source, {}, {"schedule": rank}, arch=options.arch, quiet=True)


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
