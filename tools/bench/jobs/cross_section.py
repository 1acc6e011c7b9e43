"""A mechanical sample of 133 model-written formulas: every sixth of each subject, from the first, fast or slow.

The planner was developed with these in view, unlike those of `held_out.py`. Some peers need `liger-kernel` and
`fla-core`.
"""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))  # A runner in another folder may load this file by its path.

SUBJECTS = ("training", "inference", "kernelbench", "shapes")
JOBS = [job for subject in SUBJECTS for job in importlib.import_module(f"cross_section_{subject}").JOBS]
