#!/usr/bin/env python3
"""Draws what `jobs/race.py --json` has saved as an SVG bar chart, and prints the same as Markdown tables."""

import argparse
from collections.abc import Iterator
from html import escape
from pathlib import Path

from results import OURS, JobResult, JobResults, summary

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
.par { stroke: #818b98 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117 }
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
    options = parser.parse_args()
    if not options.results.is_file():
        parser.error(f"there is no file {options.results}")
    jobs = JobResults(options.results)
    options.chart.write_text(draw_jobs(jobs), encoding="utf-8")
    print("\n\n".join("\n".join(tabulate(*suite)) for suite in jobs.suites().items()))


if __name__ == "__main__":
    main()
