"""Runs the manual's examples in Tile, the shell, C++ and CMake. Each page has an empty folder, and goes in order.

| A block of | Must |
| Tile | compile, unless the next block is a `console` that names it; and match the file that it quotes, if any |
| `sh` | succeed, line by line |
| `console` | print what it shows, where a line of `...` stands for any lines |
| `cpp`, `cmake` | build and run, as parts of the program in Inputs/ |

Every relative link must lead to a file, and to a heading if it names one.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import PAGES, ROOT, Block, blocks_of, broken_links_of, save

# These build the project, fetch from a network or need a GPU. Only their flags are checked here.
CHECKED_ONLY = re.compile(
    r"tools/dev |cmake --(build|preset) |pip |npm |code |ncu |build/venv/|build/bin/tile-sim-record "
    r"|examples/\w+/run |python3? tools/bench/|cd tools/editor/vscode |.*# needs a GPU$"
)
# The simulator would take minutes over a GPU's sizes.
TIMED, MOST_TIMED = re.compile(r"tilec (tune|bench) "), 64
TRAINS = "build/bin/train "
# These pages take their Tile from files.
QUOTED = {
    "CONTRIBUTING.md": "frontend/prelude/*.tile",
    "docs/lowering.md": "test/stages/small.tile",
    "docs/tutorial.md": "examples/*.tile",
}


class Reader:
    """Follows one page."""

    def __init__(self, folder: Path, build: Path, ptxas: Path) -> None:
        self.folder, self.build = folder, build
        for name in ("examples", "test", "docs", "tools"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").symlink_to(build)
        path = os.pathsep.join([str(build / "bin"), str(ptxas.parent), os.environ["PATH"]])
        self.variables = os.environ | {"PATH": path, "HOME": str(folder), "TILE_CACHE_DIR": ""}

    def run(self, command: str, status: int = 0) -> str:
        words = ["bash", "-o", "pipefail", "-c", command]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(words, cwd=self.folder, env=self.variables, encoding="utf-8", **streams)
        assert done.returncode == status, f"{command}\ngave status {done.returncode}:\n{done.stdout}"
        return re.sub(r"(?m)^tilec: running on .*\n", "", done.stdout)

    def tile(self, block: Block, following: Block | None) -> None:
        name = save(block, self.folder)
        if files := QUOTED.get(block.place.split(":")[0]):
            quote = block.text.removeprefix(f"# {name}\n")
            assert any(quote in each.read_text() for each in ROOT.glob(files)), f"this is not in {files}"
        stage = "tile" if re.search(r"(?m)^(kernel|func) ", block.text) else "ast"
        if not (following and following.kind == "console" and f" {name}" in following.text):
            assert not (said := self.run(f"tilec {name} --emit {stage} -o out")), said

    def sh(self, block: Block) -> None:
        for line in block.text.replace("\\\n", "").splitlines():
            if CHECKED_ONLY.match(line):
                self.check_flags(shlex.split(line, comments=True))
            elif TIMED.match(line):
                self.run(re.sub(r"(?<=[:x])\d+\b|(?<=[:x])\d+(?=x)", lambda n: str(min(int(n[0]), MOST_TIMED)), line))
            elif line.startswith(TRAINS):
                self.run(line.replace(TRAINS, f"{TRAINS}--steps 2 ", 1))
            else:
                self.run(line)

    def check_flags(self, words: list[str]) -> None:
        """Those of the project's own programs must be in their help, or their source."""
        program = next((each for each in words[:2] if re.match(r"(tools|test|examples|build/bin)/", each)), None)
        if not program or words[0] == "cd":
            return
        if program.endswith("/run"):
            program = f"build/bin/{Path(program).parent.name}"
        assert (self.folder / program).is_file(), f"there is no {program}"
        wanted = words[1:2] if program == "tools/dev" else [each for each in words if each.startswith("--")]
        if wanted:
            known = (ROOT / program).read_text() if program.endswith(".py") else self.run(f"{program} --help")
            assert not (missing := [each for each in wanted if each not in known + "--help"]), missing

    def console(self, block: Block) -> None:
        for step in re.split(r"(?m)^\$ ", block.text)[1:]:
            command, _, shown = step.partition("\n")
            said = self.run(command, status=int("error" in shown))
            pattern = "(.*\n)*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n", shown)))
            assert re.fullmatch(pattern, said), f"{command}\nprinted:\n{said}"

    def program(self, blocks: list[Block]) -> None:
        """Inputs/ has a host for the page, which includes its blocks, numbered from 0, and declares what they use."""
        host = Path(__file__).parent / "Inputs" / (Path(blocks[0].place.split(":")[0]).stem + ".cpp")
        code = [each.text for each in blocks if each.kind == "cpp"]
        for number, text in enumerate(code):
            assert f'"{number}.inc"' in host.read_text(), f"{host} does not include block {number}"
            (self.folder / f"{number}.inc").write_text(re.sub(r"(?m)^#include.*", "", text))
        includes = [line for text in code for line in re.findall(r"(?m)^#include.*\n", text)]
        (self.folder / "app.cpp").write_text("".join(includes) + host.read_text())
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(App CXX)", "add_executable(app app.cpp)"]
        lines += [each.text for each in blocks if each.kind == "cmake"]
        (self.folder / "CMakeLists.txt").write_text("\n".join(lines))
        self.run("cp examples/attn.tile . && cmake -G Ninja -S . -B app -DCMAKE_PREFIX_PATH=$HOME/tile")
        self.run("cmake --build app && app/app")

    def follow(self, blocks: list[Block]) -> None:
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            try:
                if block.kind == "tile":
                    self.tile(block, following)
                elif block.kind == "cpp" and ";" not in block.text:  # It quotes a row of the table of targets.
                    assert block.text.strip() in (ROOT / "target/Target.h").read_text()
                elif block.kind not in ("python", "cpp", "cmake"):
                    {"sh": self.sh, "console": self.console}[block.kind](block)
            except AssertionError as error:
                raise AssertionError(f"{block.place}: {error}") from error
        if parts := [each for each in blocks if each.kind == "cmake" or (each.kind == "cpp" and ";" in each.text)]:
            self.program(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--ptxas", type=Path, required=True)
    parser.add_argument("pages", nargs="*", default=PAGES)
    options, failures = parser.parse_args(), 0
    for page in options.pages:
        with tempfile.TemporaryDirectory() as folder:
            try:
                assert not (broken := broken_links_of(page)), f"these links lead nowhere: {broken}"
                Reader(Path(folder), options.build.resolve(), options.ptxas).follow(blocks := blocks_of(page))
                print(f"{page}: {len(blocks)} blocks", flush=True)
            except AssertionError as error:
                print(f"FAILED {page}: {error}", flush=True)
                failures += 1
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
