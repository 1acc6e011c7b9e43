"""coverage.py MISTAKES.def FOLDER: fails if a tag of the former is expected nowhere in the latter."""

import re
import sys
from pathlib import Path

tags = re.findall(r'^TILE_MISTAKE\(\w+, "(.*)"\)', Path(sys.argv[1]).read_text(), re.MULTILINE)
tests = "".join(path.read_text() for pattern in ("*.tile", "*.py") for path in Path(sys.argv[2]).rglob(pattern))
missing = [tag for tag in tags if f" [{tag}]" not in tests]
if missing or not tags:
    sys.exit(f"no case for {missing}")
