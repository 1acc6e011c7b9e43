"""The cost model's pick is within 10% of the fastest schedule that was measured, for nine cases in ten.

Nothing is timed here: tools/bench/schedules.py writes measured.json. A pick that was never measured is a miss.
"""

import argparse
import json
import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools" / "bench"))
import schedules  # noqa: E402

parser = argparse.ArgumentParser()
parser.add_argument("--build", type=Path, required=True)
build = parser.parse_args().build
measured = json.loads(Path(__file__).with_name("measured.json").read_text())["microseconds"]

misses = 0
for case in schedules.CASES:
    pick, times = schedules.describe(build, case), measured[case]
    best = min(times, key=times.get)
    if (ratio := times.get(pick, math.inf) / times[best]) > 1.1:
        misses += 1
        print(f"{case}: {ratio:.2f} times the best\n  pick: {pick}\n  best: {best}")
print(f"{len(schedules.CASES) - misses} of {len(schedules.CASES)} picks are within 10% of the best")
sys.exit(misses * 10 > len(schedules.CASES))
