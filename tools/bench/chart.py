#!/usr/bin/env python3
"""Draws saved results as an SVG bar chart.

Of `gpu.py --save`, it draws each ratio that has a mark, by group. Of `jobs/race.py --json`, with `--jobs`, it draws
every job against its fastest peer, and prints the same as Markdown tables.
"""

import argparse
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from results import OURS, JobResult, JobResults, Result, Results, summary

PEERS = {
    OURS: "Tile",
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "flash2": "FlashAttention-2",
    "flex": "FlexAttention",
    "compiled": "torch.compile",
    "torch": "PyTorch",
    "eager": "PyTorch",
    "triton": "Triton",
    "liger": "Liger",
    "cublas + liger": "cuBLAS + Liger",
    "fla": "FLA",
    "neg": "read and write",
}
SUITES = {"cross_section": "A cross-section", "held_out": "Held out"}
MARGIN, TOP, ROW, HEADING, BAR = 16, 64, 14, 30, 9
LABEL, UNIT, VALUE = 270, 90, 44  # The widths of a name, of a ratio of 1, and of the figure beside its bar.
LONGEST = 2  # A larger ratio is cut off.
COLUMN = LABEL + LONGEST * UNIT + VALUE

# The chart paints its own background, so it can be read even where the page's theme is not the system's.
STYLE = """
text { font: 11px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title, .heading { font-weight: 600 } .title { font-size: 14px } .heading { font-size: 12px }
.name, .ratio { text-anchor: end } .note { fill: #59636e; font-weight: 400 }
.page { fill: #fff } .meets { fill: #4c8ed9 } .misses { fill: #e8833a }
.par { stroke: #818b98 } .mark { stroke: #1f2328; stroke-width: 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117 } .mark { stroke: #e6edf3 }
}
"""


def text(kind: str, x: float, y: float, words: str, note: str = "") -> str:
    aside = f'<tspan class="note" dx="6">{escape(note)}</tspan>' if note else ""
    return f'<text class="{kind}" x="{x:g}" y="{y:g}">{escape(words)}{aside}</text>'


def bar(kind: str, x: float, y: float, width: float) -> str:
    return f'<rect class="{kind}" x="{x:g}" y="{y + (ROW - BAR) / 2:g}" width="{width:.1f}" height="{BAR}"/>'


def upright(kind: str, x: float, y: float, height: float) -> str:
    return f'<line class="{kind}" x1="{x:.1f}" x2="{x:.1f}" y1="{y:g}" y2="{y + height:g}"/>'


def length_of(ratio: float) -> float:
    return min(ratio, LONGEST) * UNIT


def natural_order(result: Result) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", result.workload + result.peer)]


def draw_group(name: str, results: list[Result], mean: float | None, x: float, y: float) -> Iterator[str]:
    """The heading names the commonest peer, and a row names its own if there are several."""
    peers = [PEERS.get(each.peer, each.peer) for each in results]
    usual = max(peers, key=peers.count)
    notes = [f"÷ {usual}"] * (peers.count(usual) > len(peers) / 2) + ([f"geometric mean {mean:.2f}"] if mean else [])
    yield text("heading", x, y + HEADING - 7, name, ", ".join(notes))
    y, zero = y + HEADING, x + LABEL
    yield upright("par", zero + UNIT, y - 2, len(results) * ROW + 4)
    for row, result in enumerate(sorted(results, key=natural_order)):
        top, mark, peer = y + row * ROW, result.mark or 0, PEERS.get(result.peer, result.peer)
        label = result.workload if f"÷ {peer}" in notes else f"{result.workload} ÷ {peer}"
        yield text("name", zero - 6, top + 11, label)
        yield bar("meets" if result.ratio >= mark else "misses", zero, top, length_of(result.ratio))
        yield upright("mark", zero + length_of(mark), top + 1, ROW - 2)
        digits = 3 if result.ratio < mark <= round(result.ratio, 2) else 2  # A miss must not round to its mark.
        yield text("ratio", zero + LONGEST * UNIT + 32, top + 11, f"{result.ratio:.{digits}f}")


def draw_key(x: float, y: float) -> Iterator[str]:
    yield from (bar("meets", x, y, 18), text("note", x + 24, y + 11, "meets its mark"))
    yield from (bar("misses", x + 120, y, 18), text("note", x + 144, y + 11, "misses it"))
    yield from (upright("mark", x + 214, y + 1, ROW - 2), text("note", x + 222, y + 11, "the mark"))
    yield from (upright("par", x + 292, y, ROW), text("note", x + 300, y + 11, "1.0: as fast as the peer"))


def draw(results: Results) -> str:
    """Groups run down two columns of about the same height."""
    groups = dict(sorted(results.marked().items(), key=lambda group: (group[0].startswith("a func"), group[0])))
    means = {mean.group: mean.ratio for mean in results.means()}
    cards = " and ".join(sorted({each.card for group in groups.values() for each in group}))
    heights = {name: HEADING + len(group) * ROW for name, group in groups.items()}
    title = "Tile's speed as a multiple of its peer's"
    parts, filled = [text("title", MARGIN, 28, title, cards), *draw_key(MARGIN, 40)], [0, 0]
    for name, group in groups.items():
        column = int(sum(filled) + heights[name] / 2 > sum(heights.values()) / 2)
        parts += draw_group(name, group, means.get(name), MARGIN + column * COLUMN, TOP + filled[column])
        filled[column] += heights[name]
    return svg(title, parts, 2 * COLUMN + MARGIN, TOP + max(filled) + MARGIN)


def fastest_first(jobs: list[JobResult]) -> list[JobResult]:
    return sorted(jobs, key=lambda job: -(job.ratio or 0))


def peer_of(job: JobResult) -> str:
    return PEERS.get(job.peer, job.peer) if job.peer else ""


def figure(ratio: float) -> str:
    """A miss must not round to 1, nor to 0."""
    return f"{min(ratio, 0.999):.3f}" if ratio < 0.1 or 0.995 <= ratio < 1 else f"{ratio:.2f}"


def draw_suite(name: str, jobs: list[JobResult], x: float, y: float) -> Iterator[str]:
    """A job that has no ratio keeps its row."""
    yield text("heading", x, y + HEADING - 7, SUITES.get(name, name), summary(jobs))
    y, zero = y + HEADING, x + LABEL
    for row, job in enumerate(fastest_first(jobs)):
        top = y + row * ROW
        yield text("name", zero - 6, top + 11, f"{job.name} ÷ {peer_of(job)}" if job.ratio else job.name)
        if job.ratio:
            yield bar("meets" if job.ratio >= 1 else "misses", zero, top, length_of(job.ratio))
            yield text("ratio", zero + LONGEST * UNIT + 32, top + 11, figure(job.ratio))
        else:
            yield text("note", zero, top + 11, "Tile failed" if OURS in job.failures else "not measured")
    yield upright("par", zero + UNIT, y - 2, len(jobs) * ROW + 4)


def draw_jobs(results: JobResults) -> str:
    """Each file of jobs has a column."""
    suites = results.suites()
    cards = " and ".join(sorted({job.card for job in results.jobs.values() if job.card}))
    title = "Tile's speed against the fastest peer"
    parts = [text("title", MARGIN, 28, title, cards)]
    parts += bar("meets", MARGIN, 40, 18), text("note", MARGIN + 24, 51, "faster")
    parts += bar("misses", MARGIN + 72, 40, 18), text("note", MARGIN + 96, 51, "slower")
    parts += upright("par", MARGIN + 148, 40, ROW), text("note", MARGIN + 156, 51, "1.0: as fast as the peer")
    for column, (name, jobs) in enumerate(suites.items()):
        parts += draw_suite(name, jobs, MARGIN + column * COLUMN, TOP)
    height = TOP + HEADING + max(map(len, suites.values()), default=0) * ROW + MARGIN
    return svg(title, parts, len(suites) * COLUMN + 2 * MARGIN, height)


def tabulate(name: str, jobs: list[JobResult]) -> Iterator[str]:
    yield from (f"### {SUITES.get(name, name)}", "", f"{summary(jobs).capitalize()}.", "")
    yield from ("| Job | Tile, µs | Fastest peer | Ratio | Notes |", "| --- | --- | --- | --- | --- |")
    for job in fastest_first(jobs):
        notes = ["not measured"] if job.problem else []
        notes += [f"{PEERS.get(side, side)} failed" for side in job.failures]
        notes += [f"{PEERS.get(side, side)} has no graph" for side in job.ungraphed]
        us = f"{job.us[OURS]:,.1f}" if OURS in job.us else ""
        ratio = "" if not job.ratio else figure(job.ratio) if job.ratio >= 1 else f"**{figure(job.ratio)}**"
        yield f"| `{job.name}` | {us} | {peer_of(job)} | {ratio} | {'; '.join(notes)} |"


def svg(title: str, parts: list[str], width: int, height: int) -> str:
    size = f'width="{width}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" role="img">'
    page = [f"<title>{title}</title>", f"<style>{STYLE}</style>", f'<rect class="page" {size} rx="6"/>']
    return "\n".join([head, *page, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a JSON file of results")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--jobs", action="store_true", help="the results are those of `jobs/race.py`")
    options = parser.parse_args()
    if not options.results.is_file():
        parser.error(f"there is no file {options.results}")
    if options.jobs:
        jobs = JobResults(options.results)
        options.chart.write_text(draw_jobs(jobs), encoding="utf-8")
        print("\n\n".join("\n".join(tabulate(*suite)) for suite in jobs.suites().items()))
    else:
        options.chart.write_text(draw(Results(options.results)), encoding="utf-8")


if __name__ == "__main__":
    main()
