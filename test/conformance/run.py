#!/usr/bin/env python3
"""Runs conformance cases through `tilec run` and compares with NumPy's answers.

    run.py --tilec build/bin/tilec --device sim [--arch sm_80] [-k TEXT] [FILE.py ...]

With no file it runs everything in cases/. Each file has a list CASES of `Case`.
"""

import argparse
import os
import re
import runpy
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from case import Case

SKIPPED = 77  # ctest's exit status for a test that cannot run here.


def command(case: Case, folder: Path, options: argparse.Namespace) -> list[str]:
    source = case.source if isinstance(case.source, bytes) else textwrap.dedent(case.source).lstrip("\n").encode()
    (folder / "case.tile").write_bytes(source)
    words = [str(options.tilec.resolve()), "run", "case.tile", "--device", options.device]
    words += ["--arch", options.arch] if options.arch else []
    words += ["--entry", case.entry] if case.entry else []
    for flag, settings in (("-D", case.defines), ("--hint", case.hints)):
        for name, value in settings.items():
            words += [flag, f"{name}={spell(value)}"]
    for name, value in case.args.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            value = f"{name}.npy"
        words.append(f"{name}={spell(value)}")
    for name in case.expect:
        words += ["--save", f"{name}={name}.out.npy"]
    return words


def spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def difference(got: np.ndarray, want: np.ndarray, tolerance: float) -> str | None:
    if got.shape != want.shape:
        return f"shape {got.shape}, not {want.shape}"
    if got.dtype.kind == "f" or want.dtype.kind == "f":
        got, want = got.astype(np.float64), want.astype(np.float64)
        finite = want[np.isfinite(want)]
        rms = np.sqrt(np.mean(finite**2)) if finite.size and tolerance else 0.0
        right = np.isclose(got, want, rtol=tolerance, atol=tolerance * rms, equal_nan=True)
    else:
        right = got.astype(object) == want.astype(object)
    if np.all(right):
        return None
    at = np.unravel_index(np.argmin(right), want.shape)
    return f"{np.size(right) - np.sum(right)} of {want.size} wrong; at {list(map(int, at))} {got[at]}, not {want[at]}"


def fault(case: Case, options: argparse.Namespace) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            done = subprocess.run(
                command(case, folder, options), cwd=folder, capture_output=True, timeout=options.timeout
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {options.timeout} s"
        message = done.stderr.decode(errors="replace")
        if done.returncode != (0 if case.error is None else 1):
            return f"exit status {done.returncode}: {message.strip()[:300]}"
        if case.error is not None:
            wanted = ["error", *case.error] + ([f"case.tile:{case.error_line}:"] if case.error_line else [])
            missing = [text for text in wanted if text not in message]
            return f"the message lacks {missing}: {message.strip()[:300]}" if missing else None
        for output, want in case.expect.items():
            path = folder / f"{output}.out.npy"
            problem = difference(np.load(path), np.asarray(want), case.tolerance) if path.exists() else "not saved"
            if problem:
                return f"{output}: {problem}"
        return None if case.expect else "the case expects nothing"


def missing_gpu(options: argparse.Namespace) -> str | None:
    """Why there is no GPU that can run the target, if there is none."""
    source = Path(__file__).parents[2] / "examples" / "vector_add.tile"
    words = [options.tilec, "run", source, "x=ones:1", "y=ones:1", *(["--arch", options.arch] if options.arch else [])]
    message = subprocess.run(words, capture_output=True, text=True).stderr
    found = re.search(r"the simulator, because (.*)|error: (.*cannot run code for.*)", message)
    return found and (found[1] or found[2])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted((Path(__file__).parent / "cases").glob("*.py")))
    parser.add_argument("--tilec", type=Path, required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--arch")
    parser.add_argument("--timeout", type=int, default=120)
    parser.add_argument("-k", default="", help="only cases whose name holds this")
    parser.add_argument("--verbose", action="store_true", help="also name each case that passes")
    options = parser.parse_args()
    if options.device == "cuda" and (reason := missing_gpu(options)):
        print(f"Skipped, because {reason}")
        return SKIPPED
    sys.path += [str(file.parent) for file in options.files]
    cases = [case for file in options.files for case in runpy.run_path(str(file))["CASES"]]
    cases = [case for case in cases if options.k in case.name]
    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, problem in zip(cases, pool.map(lambda case: fault(case, options), cases), strict=True):
            if problem:
                failed += 1
                print(f"FAIL {case.name}: {problem}", flush=True)
            elif options.verbose:
                print(f"PASS {case.name}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
