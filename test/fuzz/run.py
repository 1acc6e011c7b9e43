"""Seeds the fuzzers, and runs them two at a time. What they find stays in BUILD/corpus and BUILD/findings."""

import argparse
import base64
import io
import json
import re
import runpy
import subprocess
import sys
import textwrap
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def source_seeds(options):
    yield from (path.read_bytes() for path in sorted((ROOT / "examples").glob("*.tile")))
    for name in ("funcs", "launches"):
        preamble, *cases = (ROOT / "test" / "frontend" / "errors" / f"{name}.tile").read_bytes().split(b"# ---\n")
        yield from (re.sub(rb"(?m)^#.*\n", b"", preamble + case) for case in cases)
    sys.path.insert(0, str(ROOT / "test" / "conformance"))
    for path in sorted((ROOT / "test" / "conformance" / "cases").glob("*.py")):
        for case in runpy.run_path(str(path))["CASES"]:
            yield case.source if isinstance(case.source, bytes) else textwrap.dedent(case.source).encode()


def npy_seeds(options):
    for version in (1, 2, 3):
        for dtype in ("?", "i1", ">u8", "<f2", ">f8"):
            for array in (np.ones((), dtype), np.ones((2, 3), dtype, order="F")):
                file = io.BytesIO()
                np.lib.format.write_array(file, array, (version, 0))
                yield file.getvalue()


def npz_seeds(options):
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, x=np.ones((2, 3), "i2"), y=np.ones(()))
        yield file.getvalue()


def safetensors_seeds(options):
    for dtype, size in (("BOOL", 1), ("F8_E4M3", 1), ("BF16", 2), ("I32", 4), ("U64", 8), ("F64", 8)):
        tensor = {"dtype": dtype, "shape": [3, 4], "data_offsets": [0, 12 * size]}
        header = json.dumps({"__metadata__": {"format": "pt"}, "x": tensor}).encode()
        yield len(header).to_bytes(8, "little") + header + bytes(range(12 * size))


def module_seeds(options):
    """The reader does not look into a variant's code, so the seeds leave that out."""
    for path in ("test/tools/tilec/Inputs/two.tile", "test/tools/tilec/optional.tile", "examples/matmul.tile"):
        text = subprocess.run([options.tilec, ROOT / path], check=True, capture_output=True).stdout
        manifest, end, code = text.partition(b"// End of the Tile manifest\n")
        manifest = re.sub(rb'"text": "(\\.|[^"\\]){40,}"', b'"text": ""', manifest)
        module = manifest + end + b"".join(re.findall(rb"// Tile variant .*\n", code))
        yield from (module, b"// Tile module, format 3\n" + 2 * module)
        yield b"// Tile module, format 5\n%d\n%s\n" % (len(module), base64.b64encode(zlib.compress(module)))


SEEDS = {
    "source": source_seeds,
    "module": module_seeds,
    "npy": npy_seeds,
    "npz": npz_seeds,
    "safetensors": safetensors_seeds,
}


def fuzz(name, options):
    corpus, findings = options.build / "corpus" / name, options.build / "findings"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name](options)):
        (corpus / f"seed-{index}").write_bytes(seed)
    log = findings / f"{name}.log"
    flags = [f"-max_total_time={options.seconds}", "-max_len=4096", "-timeout=120", "-print_final_stats=1"]
    with log.open("wb") as file:
        command = [options.build / "bin" / f"fuzz-{name}", corpus, f"-artifact_prefix={findings}/{name}-", *flags]
        status = subprocess.run(command, stderr=file).returncode
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or ["no"]
    print(f"{name}: {runs[-1]} executions, {f'FAILED: see {log}' if status else 'nothing found'}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--tilec", type=Path, default=ROOT / "build" / "bin" / "tilec")
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    options = parser.parse_args()
    if unknown := set(options.names) - set(SEEDS):
        parser.error(f"there is no fuzzer {sorted(unknown)[0]}")
    with ThreadPoolExecutor(2) as pool:
        return 0 if all(list(pool.map(lambda name: fuzz(name, options), options.names))) else 1


if __name__ == "__main__":
    sys.exit(main())
