"""Configures lit, after the build folder's lit.site.cfg.py has said where everything is."""

import os
from pathlib import Path

import lit.formats

config.name = "Tile"
config.test_format = lit.formats.ShTest()
config.suffixes = [".tile", ".mlir", ".test"]
config.excludes = ["Inputs", "project"]
config.test_source_root = str(Path(__file__).parent)
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, os.environ["PATH"]])
# As Environment.cmake does for ctest; lit passes on few variables.
config.environment |= {"TILE_CACHE_DIR": "", "OPENBLAS_NUM_THREADS": "1"}
config.substitutions += [
    ("%examples", str(Path(__file__).parent.parent / "examples")),
    ("%python", config.python),
    ("%libtile", str(Path(config.test_exec_root).parent / "lib" / "libtile.so")),
    ("%mock_cuda", str(Path(config.test_exec_root) / "runtime" / "cuda" / "mock")),
]
