"""Races jobs against their fastest peers on a GPU, or checks them at small sizes on the simulator.

python3 tools/bench/jobs/race.py tools/bench/jobs/{cross_section,held_out}.py [--check] [--workers N] [--json FILE]

Workers compile and check their jobs side by side. Then, with the GPU otherwise idle, they take turns to time them.
It needs PyTorch and the `tile` package. A ratio above 1 means that Tile is faster.
"""

import argparse
import gc
import importlib
import math
import multiprocessing
import os
import runpy
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path

import torch
from job import Inputs, Job, Make, Side

sys.path.append(str(Path(__file__).parent.parent))

import timing  # noqa: E402
from results import OURS, JobResult, JobResults, summary  # noqa: E402

PEER_SLACK = 5  # A peer rounds its intermediate values to 16 bits, so it is allowed a larger error.
GRACE_S = 4  # A worker that is this late for the deadline is stuck, and is killed.
TIMING_S = 20  # So is one that takes this long to time a job.
MAKE = Make("cuda", small=False)


def chosen(options: argparse.Namespace) -> list[tuple[str, Job]]:
    """Each job that was asked for, after the name of its file."""
    jobs = [(Path(file).stem, job) for file in options.files for job in runpy.run_path(file)["JOBS"]]
    return [(suite, job) for suite, job in jobs if any(part in job.name for part in options.k or [""])]


def describe(problem: Exception) -> str:
    return f"{type(problem).__name__}: {problem}"[:500]


def judge(job: Job, name: str, side: Side, inputs: Inputs, expected: list[torch.Tensor]) -> None:
    error = job.error(side, inputs, expected)
    if error > job.tolerance * (1 if name == OURS else PEER_SLACK):
        raise ValueError(f"the answer is off by {error:.1e}")


def check(jobs: list[Job]) -> bool:
    right = 0
    for job in jobs:
        try:
            inputs = seeded_inputs(job, Make("cpu", small=True))
            judge(job, OURS, job.ours(), inputs, job.expected(inputs))
            right += 1
        except Exception as problem:
            print(f"{job.name}: {describe(problem)}", file=sys.stderr)
    print(f"{right} of {len(jobs)} are right")
    return right == len(jobs)


def seeded_inputs(job: Job, make: Make) -> Inputs:
    """The same every time, so that a shape that is drawn at random compiles only once."""
    torch.manual_seed(0)
    return job.inputs(make)


def waits_for_gpu(side: Side, inputs: Inputs) -> bool:
    """Whether it does so once it is warm. No graph can capture that, and trying to spoils the process."""
    side(*inputs)
    torch.cuda.set_sync_debug_mode("error")
    try:
        side(*inputs)
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return False


@dataclass
class Entrants:
    """The sides of a job that are compiled and right, and why the others are not. It holds no inputs."""

    job: Job
    sides: dict[str, Side] = field(default_factory=dict)
    ungraphed: set[str] = field(default_factory=set)
    failures: dict[str, str] = field(default_factory=dict)

    def prepare(self) -> None:
        job, inputs = self.job, seeded_inputs(self.job, MAKE)
        expected = job.expected(inputs)
        peers = dict(job.peers)
        if job.race_reference:
            peers |= {"eager": job.reference, "compiled": torch.compile(job.reference, dynamic=False)}
        for name in (OURS, *peers):
            torch.cuda.empty_cache()  # The other workers need the memory while this one compiles.
            try:
                side = job.ours() if name == OURS else peers[name]
                judge(job, name, side, inputs, expected)
                if waits_for_gpu(side, seeded_inputs(job, MAKE)):
                    self.ungraphed.add(name)
                self.sides[name] = side
            except Exception as problem:
                self.failures[name] = describe(problem)

    def microseconds(self, rounds: int) -> dict[str, float]:
        times = timing.milliseconds(partial(seeded_inputs, self.job, MAKE), self.sides, rounds, self.ungraphed)
        return {name: round(1000 * ms, 2) for name, ms in times.items()}


class OutOfTime(BaseException):
    """No `Exception`, so that a compiler's handlers let it through."""


def give_up(*_: object) -> None:
    raise OutOfTime


def within(seconds: float, action: Callable[[], None]) -> None:
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-3) if math.isfinite(seconds) else 0)
    try:
        action()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def work(pipe: Connection, options: argparse.Namespace, deadline: float) -> None:
    """Prepares a job when it first hears its index, and times it the second time. Each answer is the job's result."""
    # Past this limit, a function that several jobs share would silently run uncompiled.
    importlib.import_module("torch._dynamo").config.recompile_limit = 256
    jobs, card = chosen(options), torch.cuda.get_device_name()
    ready: dict[int, Entrants] = {}
    while True:
        index = pipe.recv()
        suite, job = jobs[index]
        entrants = ready.pop(index, None)
        result = JobResult(suite, job.name, card)
        try:
            if entrants:
                result.failures, result.ungraphed = entrants.failures, sorted(entrants.ungraphed)
                result.us = entrants.microseconds(options.rounds)
            else:
                entrants = Entrants(job)
                within(deadline - time.monotonic(), entrants.prepare)
                ready[index], result.failures = entrants, entrants.failures
                gc.collect()
        except OutOfTime:
            result.problem = "not compiled in time"
        except Exception as problem:
            result.problem = describe(problem)
        try:
            torch.cuda.synchronize()
        except RuntimeError as fault:
            sys.exit(f"{job.name}: {describe(fault)}; {result.failures}")  # Every later job would fail here too.
        torch.cuda.empty_cache()
        pipe.send(result)


class Worker:
    def __init__(self, options: argparse.Namespace, deadline: float) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=work, args=(theirs, options, deadline))
        self.process.start()
        theirs.close()
        self.index = -1  # The job that it was last asked about.
        self.ready: list[int] = []

    def ask(self, index: int) -> None:
        self.index = index
        try:
            self.pipe.send(index)
        except OSError:
            pass  # It has ended, as `answer` will find.

    def answer(self, seconds: float) -> JobResult | None:
        """Nothing, if it has ended or is stuck. It is then dead."""
        try:
            if self.pipe.poll(seconds):
                return self.pipe.recv()
        except (EOFError, OSError):
            pass
        self.process.kill()
        self.process.join()
        return None


def prepare_all(workers: list[Worker], blanks: Sequence[JobResult], results: JobResults, deadline: float) -> None:
    """Returns once no worker is busy. If one ends, others take over the jobs that it had ready."""
    waiting, idle = deque(range(len(blanks))), list(workers)
    busy: dict[Connection, Worker] = {}
    while True:
        while idle and waiting and time.monotonic() < deadline:
            worker = idle.pop()
            worker.ask(waiting.popleft())
            busy[worker.pipe] = worker
        if not busy:
            return
        heard = wait(list(busy), deadline + GRACE_S - time.monotonic() if math.isfinite(deadline) else None)
        for worker in [each for pipe, each in busy.items() if pipe in heard or not heard]:
            del busy[worker.pipe]
            if result := worker.answer(0):
                idle.append(worker)
                if not result.problem:
                    worker.ready.append(worker.index)
            else:
                waiting.extendleft(worker.ready)
                worker.ready.clear()
            result = result or replace(blanks[worker.index], problem="its worker ended or was stuck")
            results.add(replace(result, problem=result.problem or "not timed"))


def race(options: argparse.Namespace) -> bool:
    start = time.monotonic()
    deadline = start + options.compile_seconds
    if options.workers > 1:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    workers = [Worker(options, deadline) for _ in range(options.workers)]  # They start up while the jobs load.
    try:
        blanks = [JobResult(suite, job.name, problem="not reached") for suite, job in some(chosen(options))]
        results = JobResults(options.json)
        for blank in blanks:
            results.add(blank)
        prepare_all(workers, blanks, results, deadline)
        owners = {index: worker for worker in workers for index in worker.ready}
        print(f"{len(owners)} of {len(blanks)} jobs are ready after {time.monotonic() - start:.0f} s", flush=True)
        for index, blank in enumerate(blanks):
            if worker := owners.get(index):
                worker.ask(index)
                results.add(worker.answer(TIMING_S) or replace(blank, problem="its worker ended or was stuck"))
            print(results.jobs[blank.suite, blank.name], flush=True)
    finally:
        for each in workers:
            each.process.kill()
    for suite, jobs in results.suites().items():
        print(f"{suite}: {summary(jobs)}")
    return all(results.jobs[blank.suite, blank.name].ratio for blank in blanks)


def some(jobs: list[tuple[str, Job]]) -> list[tuple[str, Job]]:
    if not jobs:
        sys.exit("no job has such a name")
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", help="Python files that define JOBS")
    parser.add_argument("--check", action="store_true", help="check the answers on the simulator, and time nothing")
    parser.add_argument("-k", action="append", metavar="PART", help="only jobs whose names hold this; may be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="merge the results into this file, job by job")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="how many processes compile side by side")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="how many bursts a time is the median of")
    parser.add_argument(
        "--compile-seconds", type=float, default=math.inf, metavar="S", help="time only the jobs that are ready by then"
    )
    options = parser.parse_args()
    if min(options.workers, options.rounds) < 1 or not options.compile_seconds > 0:
        parser.error("--workers, --rounds and --compile-seconds must be positive")
    for file in options.files:
        if not Path(file).is_file():
            parser.error(f"there is no file {file}")
    right = check([job for _, job in some(chosen(options))]) if options.check else race(options)
    sys.exit(0 if right else 1)


if __name__ == "__main__":
    main()
