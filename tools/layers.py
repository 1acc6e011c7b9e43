#!/usr/bin/env python3
"""Checks that each folder includes only its own headers, and those of the rows below it."""

import re
import sys
from pathlib import Path

ROWS = [
    "test",
    "tools python examples",
    "api",
    "jit",
    "explain",
    "codegen simulator",
    "frontend fusion passes interpreter runtime",
    "gradient",
    "dialects",
    "manifest",
    "target",
    "support",
]
DEPTHS = {folder: depth for depth, row in enumerate(ROWS) for folder in row.split()}
COMPILER = set("jit explain codegen fusion frontend passes interpreter gradient dialects llvm mlir".split())
# These make libtile_runtime and the simulator, which stand without the compiler.
FREE_OF_LLVM = {"simulator", "runtime", "manifest", "target", "support"}


def fault(folder: str, header: str) -> str | None:
    other = "api" if header.startswith("tile/") else header.split("/")[0]
    if folder in FREE_OF_LLVM and other in COMPILER:
        return f"{folder}/ is free of LLVM"
    if other != folder and DEPTHS.get(other, len(ROWS)) <= DEPTHS[folder]:
        return f"{other}/ is not below {folder}/"
    return None


def main() -> int:
    """Takes paths from the project's root."""
    faults = [
        f"{path}:{number}: cannot include {include[1]}, since {why}"
        for path in map(Path, sys.argv[1:])
        if path.parts[0] in DEPTHS
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (include := re.match(r'#?include ["<](.+)[">]', line)) and (why := fault(path.parts[0], include[1]))
    ]
    for each in faults:
        print(each)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
