"""The timing method: CUDA-graph replays on random, cache-cold inputs, in short interleaved bursts."""

import statistics
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from workloads import Peer, Workload

COLD_BYTES = 200e6  # Inputs rotate through four times the L2 cache.
BURST_MS = 8.0  # Short, interleaved bursts keep power throttling equal for all.
REST_S = 0.1


def elapsed_ms(run: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def burst(peer: Peer, sets: Sequence[Sequence[torch.Tensor]], calls: int) -> None:
    for i in range(calls):
        peer(*sets[i % len(sets)])


def milliseconds(
    inputs: Callable[[], Sequence[torch.Tensor]],
    peers: dict[str, Peer],
    rounds: int = 9,
    ungraphed: Container[str] = (),
) -> dict[str, float]:
    """Each peer's median time over interleaved CUDA-graph replays on random, cache-cold inputs.

    Those named in `ungraphed`, which no graph can capture, are called directly.
    """
    sets = [inputs()]
    while len(sets) * sum(t.nbytes for t in sets[0]) < COLD_BYTES:
        sets.append(inputs())
    bursts = {}
    for name, peer in peers.items():
        peer(*sets[0])
        calls = max(len(sets), round(BURST_MS / elapsed_ms(partial(peer, *sets[0]))))
        run: Callable[[], object] = partial(burst, peer, sets, calls)
        if name not in ungraphed:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                run()
            run = graph.replay
        bursts[name] = run, calls
    times: dict[str, list[float]] = {name: [] for name in bursts}
    for turn in range(rounds):
        for name in list(bursts)[:: -1 if turn % 2 else 1]:
            run, calls = bursts[name]
            times[name].append(elapsed_ms(run) / calls)
    return {name: statistics.median(ms) for name, ms in times.items()}


def race(workload: Workload, peers: dict[str, Peer], rounds: int = 9) -> dict[str, float]:
    """Each peer's median rate."""
    return {name: workload.work / ms / 1e9 for name, ms in milliseconds(workload.inputs, peers, rounds).items()}


@dataclass
class Duel:
    first: float
    second: float
    ratios: list[float]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def __str__(self) -> str:
        spread = f"{min(self.ratios):.3f}-{max(self.ratios):.3f}"
        return f"{self.first:6.4g} / {self.second:<6.4g} ratio {self.ratio:.3f} ({spread})"


def duel(workload: Workload, first: Peer, second: Peer, repeats: int = 3) -> Duel:
    """Two at a time, after a rest: under a power limit, a slow third peer lends its neighbours speed."""
    rates = []
    for turn in range(repeats):
        time.sleep(REST_S)
        rates.append(race(workload, dict([("first", first), ("second", second)][:: -1 if turn % 2 else 1])))
    ones, others = ([rate[name] for rate in rates] for name in ("first", "second"))
    return Duel(
        statistics.median(ones),
        statistics.median(others),
        [one / other for one, other in zip(ones, others, strict=True)],
    )
