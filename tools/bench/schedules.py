"""Times the best few schedules of some funcs on a GPU, for test/fusion/picks.py to check the cost model against.

python3 tools/bench/schedules.py --build build -o test/fusion/measured.json

It needs PyTorch and the `tile` package.
"""

import argparse
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".tile")
RANKS = 12
CASES = """
linear x=4096x4096 w=4096x4096
linear x=1x4096 w=14336x4096
linear x=16x4096 w=4096x4096
linear x=128x4096 w=11008x4096
linear x=512x8192 w=1024x8192
linear x=131072x256 w=256x256
linear x=3000x1024 w=5000x1024
linear x=256x65536 w=256x65536
activated x=8192x768 w=3072x768 bias=3072
gated x=2048x2048 gate=8192x2048 up=8192x2048
gated x=8x2048 gate=8192x2048 up=8192x2048
batched a=4096x64x64 b=4096x64x64
batched a=96x512x128 b=96x128x512
attend q=96x1024x64 k=96x1024x64 v=96x1024x64
attend q=32x4096x128 k=32x4096x128 v=32x4096x128
attend q=128x4x128 k=128x4096x128 v=128x4096x128
causal q=64x2048x128 k=64x2048x128 v=64x2048x128
causal q=96x2048x64 k=96x2048x64 v=96x2048x64
causal q=16x4096x256 k=16x4096x256 v=16x4096x256
convolve x=32x128x56x56 w=128x128x3x3
convolve x=64x256x16x16 w=256x256x3x3
probabilities x=32768x1024
probabilities x=4096x32000
probabilities x=16x131072
normalise x=16384x4096 weight=4096
normalise x=65536x768 weight=768
normalise x=524288x64 weight=64
row_sums x=1x67108864
row_sums x=16384x4096
row_sums x=4194304x16
middle_maxima x=1x65536x1024
middle_maxima x=1x1048576x32
middle_maxima x=32x2048x1024
running_sums x=4096x8192
running_sums x=1x33554432
transposed x=8192x8192
shifted x=16384x4096 bias=4096
shifted x=4194304x12 bias=12
""".strip().splitlines()


def describe(build: Path, case: str, rank: int | None = None) -> str:
    """The tiles of each launch that `case` makes, by default or with a rank forced."""
    entry, *arguments = case.replace("=", "=zeros:").split()
    arguments += [] if rank is None else ["--schedule", str(rank)]
    command = [str(build / "bin" / "tilec"), "explain", str(SOURCE), "--no-ptxas", "--entry", entry, *arguments]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return ", then ".join(re.findall(r"^ +(?:as|then) \w+: (.*); about \d+ cycles$", text, re.MULTILINE))


def measure(build: Path, output: Path) -> None:
    import tile
    import timing
    import torch
    from workloads import Peer

    def inputs(case: str) -> list[torch.Tensor]:
        shapes = [[int(n) for n in each.split("=")[1].split("x")] for each in case.split()[1:]]
        return [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in shapes]

    def compiled(case: str) -> dict[str, Peer]:
        sides, tensors = {}, inputs(case)
        for rank in [None, *range(RANKS)]:
            if (description := describe(build, case, rank)) not in sides:
                module = tile.compile(SOURCE.read_text(), hints={} if rank is None else {"schedule": rank})
                sides[description] = getattr(module, case.split()[0])
                sides[description](*tensors)
        return sides

    with ThreadPoolExecutor() as pool:
        everything = list(pool.map(compiled, CASES))
    cases = {}
    for case, sides in zip(CASES, everything, strict=True):
        times = timing.milliseconds(partial(inputs, case), sides, rounds=3)
        cases[case] = {description: round(1000 * ms, 2) for description, ms in times.items()}
    output.write_text(json.dumps({"gpu": torch.cuda.get_device_name(), "microseconds": cases}, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    measure(options.build, options.output)
