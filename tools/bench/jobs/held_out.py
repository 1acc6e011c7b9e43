"""Thirty model-written jobs for judging the planner on formulas that it was not tuned on. Do not tune on them."""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))  # A runner in another folder may load this file by its path.

SUBJECTS = ("serving", "training", "perception")
JOBS = [job for subject in SUBJECTS for job in importlib.import_module(f"held_out_{subject}").JOBS]
