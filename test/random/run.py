"""Compares a device with the interpreter on random programs, and reports what they reached.

`--kind respelled` compares two spellings of a kernel instead, with NumPy and with each other.
`--kind gradient` compares a func's gradients with finite differences, all on the interpreter, and
`--kind fused-gradient` compares the same gradients on a device with those on the interpreter.
`--kind ragged-gradient` and `--kind fused-ragged` do the same for funcs with a `parallel` loop.
"""

import argparse
import collections
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
from pathlib import Path

import reach
from compare import ROOT, Comparer, Fault, libtile, source_of
from generate import KINDS
from gradient_compare import DifferenceComparer, FusedComparer, RaggedComparer
from gradient_generate import differentiable
from respell import Respelled
from respell_compare import RespellingComparer

SKIPPED = 77  # ctest's exit status for a test that cannot run here.
PATIENCE = 120  # Seconds for one program.
GRADIENTS = {"gradient": DifferenceComparer, "fused-gradient": FusedComparer}
GRADIENTS |= {"ragged-gradient": DifferenceComparer, "fused-ragged": RaggedComparer}
COMPARERS = dict.fromkeys(KINDS, Comparer) | {"respelled": RespellingComparer} | GRADIENTS
SCHEDULED = ["func", "fused-gradient", "fused-ragged"]


def trials(options):
    """Each seed with its target. A respelled kernel takes every target, and the others take them in turn."""
    seeds = range(options.first, options.first + options.count)
    if options.kind == "respelled":
        return [(seed, arch) for seed in seeds for arch in options.arch]
    return [(seed, options.arch[seed % len(options.arch)]) for seed in seeds]


def work(options, pipe):
    """Answers each trial with what it reached. After a fault, which may have spoilt the device, it ends."""
    compare = COMPARERS[options.kind](options)
    while (trial := pipe.recv()) is not None:
        signal.alarm(PATIENCE)
        try:
            pipe.send(compare(*trial))
        except (Fault, libtile.TileError) as fault:
            return pipe.send(str(fault))
        signal.alarm(0)


def outcomes(options):
    """Each trial, with the set of what it reached or the text of its fault."""
    waiting, busy = collections.deque(trials(options)), {}
    while waiting or busy:
        while waiting and len(busy) < options.jobs:
            pipe, other_end = multiprocessing.Pipe()
            worker = multiprocessing.get_context("spawn").Process(target=work, args=(options, other_end), daemon=True)
            worker.start()
            other_end.close()
            busy[pipe] = worker, waiting.popleft()
            pipe.send(busy[pipe][1])
        for pipe in multiprocessing.connection.wait(busy):
            worker, trial = busy.pop(pipe)
            try:
                outcome = pipe.recv()
            except (EOFError, ConnectionError):
                worker.join()
                hung = worker.exitcode == -signal.SIGALRM
                outcome = f"no answer in {PATIENCE} s" if hung else f"a crash, with status {worker.exitcode}"
            yield trial, outcome
            if isinstance(outcome, set) and waiting:
                busy[pipe] = worker, waiting.popleft()
                pipe.send(busy[pipe][1])
            elif isinstance(outcome, set):
                pipe.send(None)


def show(program):
    print(f"# n = {program.n}{', --precise' * program.precise}")
    for argument in program.arguments:
        shares = f" with {argument.shares}" if argument.shares else ""
        print(f"# {argument}: {list(map(int, argument.shape))}, {argument.layout}{shares}")
    print(source_of(program))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--kind", default="kernel", choices=COMPARERS)
    parser.add_argument("--device", default="sim", choices=["sim", "cuda"])
    parser.add_argument("--arch", nargs="+", default=list(reach.PATHS), choices=reach.PATHS, help="taken in turn")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, help="print and run this one program")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--ptxas", help="compile ahead of time, and assemble both variants with this program")
    parser.add_argument("--schedules", type=int, default=1, help="for each func: the default, and then random ones")
    options = parser.parse_args()
    if options.schedules < 1 or (options.schedules > 1 and options.kind not in SCHEDULED):
        parser.error(f"--schedules takes a positive count, and applies to --kind {', '.join(SCHEDULED)}")
    if options.ptxas and options.kind not in KINDS:
        parser.error(f"--ptxas does not apply to --kind {options.kind}")
    if options.device == "cuda":
        why = libtile.Device(libtile.Library(options.build), "auto").description
        if "simulator" in why:
            print(f"Skipped: `auto` is {why}")
            return SKIPPED
    if options.seed is not None:
        options.first, options.count = options.seed, 1
        if options.kind == "respelled":
            print(Respelled(options.seed))
        elif options.kind in GRADIENTS:
            print(differentiable(options.seed, options.kind))
        else:
            show(KINDS[options.kind](options.seed))

    counts, faults = collections.Counter(), 0
    for done, ((seed, arch), outcome) in enumerate(outcomes(options), 1):
        if isinstance(outcome, set):
            counts.update(outcome)
        else:
            faults += 1
            schedules = f" --schedules {options.schedules}" if options.schedules > 1 else ""
            print(f"--kind {options.kind} --seed {seed} --arch {arch}{schedules}: {outcome}", flush=True)
        if done % 250 == 0:
            print(f"{done} programs so far, {faults} faults", flush=True)
    missed = reach.report(counts, reach.wanted_by(options)) if options.seed is None else []
    if missed:
        print(f"Never reached: {', '.join(missed)}")
    what = {"respelled": "respelled kernel", "fused-ragged": "ragged func"}.get(options.kind, options.kind)
    where = (
        "interp"
        if COMPARERS[options.kind] is DifferenceComparer
        else f"{options.device} as {' and '.join(options.arch)}"
    )
    print(f"{options.count} {what}s on {where}, {faults} faults")
    return 1 if faults or missed else 0


if __name__ == "__main__":
    sys.exit(main())
