#!/usr/bin/env python3
"""Runs clang-tidy in parallel on the project's sources in a built folder, skipping those that passed unchanged.

A pass is remembered under a hash of the file, the project's headers that it includes, its flags, the checks and
clang-tidy's version. Like ccache's results, it is kept outside the build folder, so that a fresh clone can use it.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tile-tidy")


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """What each source included when it was last built, itself first, from Ninja's records."""
    records = subprocess.run(["ninja", "-C", build, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    inputs = {}
    for record in records.split("\n\n"):
        paths = [Path(os.path.normpath(build / line.strip())) for line in record.splitlines() if line.startswith(" ")]
        own = [path for path in paths if path.is_relative_to(ROOT) and "cmake_pch" not in path.name and path.exists()]
        for source in (path for path in own if path.suffix in (".c", ".cpp")):
            inputs[source] = own
    return inputs


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    version = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout
    inputs = inputs_by_source(build)
    commands = {
        Path(each["file"]): each["command"] for each in json.loads((build / "compile_commands.json").read_text())
    }
    sources = [source for source in commands if source.is_relative_to(ROOT) and not source.is_relative_to(build)]
    PASSED.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> str:
        flags = commands[source].replace(str(ROOT), "")
        contents = sorted(map(digest, [ROOT / ".clang-tidy", *inputs[source]]))
        mark = (
            PASSED / hashlib.sha256(repr([re.findall(r"version \S+", version), flags, contents]).encode()).hexdigest()
        )
        if mark.exists():
            return "unchanged"
        done = subprocess.run([TIDY, "--quiet", "-p", build, source], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return "failed"
        mark.touch()
        return "passed"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sources))
    print("clang-tidy: " + ", ".join(f"{results.count(each)} {each}" for each in ("passed", "unchanged", "failed")))
    return 1 if "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main())
