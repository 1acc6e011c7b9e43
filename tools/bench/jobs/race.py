"""Races jobs against their fastest peers on a GPU, or checks them at small sizes on the simulator.

python3 tools/bench/jobs/race.py tools/bench/jobs/held_out.py [--check] [-k PART] [--json FILE]

It needs PyTorch and the `tile` package. A ratio above 1 means that Tile is faster.
"""

import argparse
import json
import runpy
import statistics
import sys
from functools import partial
from pathlib import Path

import torch
from job import Job, Make, Side

sys.path.append(str(Path(__file__).parent.parent))

import timing  # noqa: E402

OURS = "tile"
PEER_SLACK = 5  # A peer rounds its intermediate values to 16 bits, so it is allowed a larger error.


def is_right(job: Job, name: str, side: Side, inputs: tuple[torch.Tensor, ...]) -> bool:
    """Says why, if it is not."""
    try:
        error = job.error(side, inputs)
    except Exception as problem:
        print(f"{job.name}: {name} failed: {problem}", file=sys.stderr)
        return False
    right = error <= job.tolerance * (1 if name == OURS else PEER_SLACK)
    if not right:
        print(f"{job.name}: {name} is off by {error:.1e}", file=sys.stderr)
    return right


def microseconds(job: Job) -> dict[str, float]:
    """The time of each side that gives the right answer."""
    sides = {OURS: job.ours(), **job.peers}
    if job.race_reference:
        sides |= {"eager": job.reference, "compiled": torch.compile(job.reference, dynamic=False)}
    make = partial(job.inputs, Make("cuda", small=False))
    inputs = make()
    sides = {name: side for name, side in sides.items() if is_right(job, name, side, inputs)}
    return {name: 1000 * ms for name, ms in timing.milliseconds(make, sides).items()}


def check(jobs: list[Job]) -> bool:
    right = sum(is_right(job, OURS, job.ours(), job.inputs(Make("cpu", small=True))) for job in jobs)
    print(f"{right} of {len(jobs)} are right")
    return right == len(jobs)


def race(jobs: list[Job], record: Path | None) -> bool:
    times, ratios = {}, []
    for job in jobs:
        us = times[job.name] = microseconds(job)
        peer = min(us.keys() - {OURS}, key=us.__getitem__, default=None)
        if peer and OURS in us:
            ratios.append(us[peer] / us[OURS])
            print(f"{job.name:24} {us[OURS]:9.1f} us {ratios[-1]:6.2f} x {peer}", flush=True)
        if record:
            record.write_text(json.dumps(times, indent=1))
    if ratios:
        print(f"geometric mean of {len(ratios)} of {len(jobs)} jobs: {statistics.geometric_mean(ratios):.2f}")
    return len(ratios) == len(jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", help="Python files that define JOBS")
    parser.add_argument("--check", action="store_true", help="check the answers on the simulator, and time nothing")
    parser.add_argument("-k", default="", metavar="PART", help="take only the jobs whose names hold this")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every side's time there, in microseconds")
    options = parser.parse_args()
    jobs = [job for file in options.files for job in runpy.run_path(file)["JOBS"] if options.k in job.name]
    if not jobs:
        parser.error("no job has such a name")
    torch.manual_seed(0)
    sys.exit(0 if (check(jobs) if options.check else race(jobs, options.json)) else 1)


if __name__ == "__main__":
    main()
