"""The results of races: JSON files that several runs add to, and the geometric means that have goals."""

import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "tile"  # Our side of a job.
FUNC_ATTENTION, KERNEL_ATTENTION = "attention, as a func", "attention, as a kernel"
LARGE_MATMUL = "matmul, large and aligned"
# For each group whose mean has a goal: how many workloads it has, and the goal.
MEANS = {FUNC_ATTENTION: (12, 1.08), KERNEL_ATTENTION: (12, 1.08), LARGE_MATMUL: (6, 1.0)}


def verdict(ratio: float, mark: float | None) -> str:
    return f"  {'meets' if ratio >= mark else 'MISSES'} {mark}" if mark else ""


def save(path: Path, rows: Iterable[dict[str, object]]) -> None:
    """A run that is cut off leaves a whole file."""
    lines = ",\n".join(map(json.dumps, rows))
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_text(f"[\n{lines}\n]\n")
    unfinished.replace(path)


@dataclass
class Result:
    card: str
    group: str
    workload: str
    peer: str
    unit: str
    rate: float
    peer_rate: float
    ratio: float
    mark: float | None  # The least ratio that counts as fast.


@dataclass
class Mean:
    group: str
    ratio: float
    count: int

    def __str__(self) -> str:
        whole, mark = MEANS[self.group]
        ending = verdict(self.ratio, mark) if self.count == whole else f"  over only {self.count} of {whole}"
        return f"{self.group:40} geometric mean {self.ratio:.3f}{ending}"


class Results:
    """The latest result of each race. With a `path`, they start from that file, and each new one is saved at once."""

    def __init__(self, path: Path | None = None) -> None:
        saved = [Result(**each) for each in json.loads(path.read_text())] if path and path.exists() else []
        self.path, self.races = path, {(each.workload, each.peer): each for each in saved}

    def add(self, result: Result) -> None:
        self.races[result.workload, result.peer] = result
        if self.path:
            save(self.path, map(asdict, self.races.values()))

    def marked(self) -> dict[str, list[Result]]:
        """Those that have a mark, by group."""
        groups: dict[str, list[Result]] = {}
        for result in self.races.values():
            if result.mark:
                groups.setdefault(result.group, []).append(result)
        return groups

    def means(self) -> Iterator[Mean]:
        for group, results in self.marked().items():
            if group in MEANS:
                yield Mean(group, statistics.geometric_mean(each.ratio for each in results), len(results))


@dataclass
class JobResult:
    suite: str  # The name of the job's file.
    name: str
    card: str = ""
    us: dict[str, float] = field(default_factory=dict)  # The time of each side that gave the right answer.
    failures: dict[str, str] = field(default_factory=dict)  # Why each other side has none.
    ungraphed: list[str] = field(default_factory=list)  # The sides that were timed without a CUDA graph.
    problem: str = ""  # Why no side has a time.

    @property
    def peer(self) -> str | None:
        """The fastest."""
        return min((side for side in self.us if side != OURS), key=self.us.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        return self.us[self.peer] / self.us[OURS] if self.peer and OURS in self.us else None

    def __str__(self) -> str:
        race = f"{self.us[OURS]:9.1f} us" if OURS in self.us else self.problem or "no time"
        race += f" {self.ratio:6.2f} x {self.peer}" if self.ratio else ""
        failures = (f"\n    {side} failed: {' '.join(why.split())[:160]}" for side, why in self.failures.items())
        return f"{self.name:40} {race}{''.join(failures)}"


def summary(jobs: list[JobResult]) -> str:
    ratios = [job.ratio for job in jobs if job.ratio]
    count = f"{len(jobs)} jobs" if len(ratios) == len(jobs) else f"only {len(ratios)} of {len(jobs)} jobs"
    return f"geometric mean {statistics.geometric_mean(ratios):.2f} over {count}" if ratios else "no job has a ratio"


class JobResults:
    """The latest result of each job of `jobs/race.py`, kept as `Results` keeps its own."""

    def __init__(self, path: Path | None = None) -> None:
        saved = [JobResult(**each) for each in json.loads(path.read_text())] if path and path.exists() else []
        self.path, self.jobs = path, {(each.suite, each.name): each for each in saved}

    def add(self, result: JobResult) -> None:
        self.jobs[result.suite, result.name] = result
        if self.path:
            save(self.path, map(asdict, self.jobs.values()))

    def suites(self) -> dict[str, list[JobResult]]:
        suites: dict[str, list[JobResult]] = {}
        for job in self.jobs.values():
            suites.setdefault(job.suite, []).append(job)
        return suites
