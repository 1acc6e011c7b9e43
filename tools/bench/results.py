"""The results of races: a JSON file that several runs add to, and the geometric means that have goals."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

FUNC_ATTENTION, KERNEL_ATTENTION = "attention, as a func", "attention, as a kernel"
LARGE_MATMUL = "matmul, large and aligned"
# For each group whose mean has a goal: how many workloads it has, and the goal.
MEANS = {FUNC_ATTENTION: (12, 1.08), KERNEL_ATTENTION: (12, 1.08), LARGE_MATMUL: (6, 1.0)}


def verdict(ratio: float, mark: float | None) -> str:
    return f"  {'meets' if ratio >= mark else 'MISSES'} {mark}" if mark else ""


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
            lines = ",\n".join(json.dumps(asdict(each)) for each in self.races.values())
            unfinished = self.path.with_name(f"{self.path.name}.part")
            unfinished.write_text(f"[\n{lines}\n]\n")
            unfinished.replace(self.path)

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
