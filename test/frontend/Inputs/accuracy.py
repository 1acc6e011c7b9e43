"""Measures each math function's largest error on a device, and prints the manual's table.

    accuracy.py --device cuda|sim|interp [--tilec PATH] [--samples N] [--update docs/language.md] [--most ULPS]

The reference is NumPy's `longdouble`. Half of the inputs are spread evenly over a function's range, and
half evenly over the exponents in it.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HEAD = "| Function | Inputs | `f32` | `f32`, `--precise` | `f64` |\n| --- | --- | --- | --- | --- |\n"
COLUMNS = [("f32", np.float32, []), ("f32", np.float32, ["--precise"]), ("f64", np.float64, [])]


def erf(x: np.ndarray) -> np.ndarray:
    """A series with no cancellation."""
    term = total = x
    for n in range(1, 200):
        term = term * 2 * x * x / (2 * n + 1)
        total = total + term
    return total * np.exp(-x * x) / np.sqrt(np.arctan(np.longdouble(1)))


# The call, the range of `x`, and the reference. `w` is always from -4 to 4.
FUNCTIONS = [
    ("w / x", 1e-30, 1e30, lambda x, w: w / x),
    ("sqrt(x)", 1e-30, 1e30, lambda x, w: np.sqrt(x)),
    ("rsqrt(x)", 1e-30, 1e30, lambda x, w: 1 / np.sqrt(x)),
    ("exp(x)", -1, 1, lambda x, w: np.exp(x)),
    ("exp(x)", -80, 80, lambda x, w: np.exp(x)),
    ("exp2(x)", -120, 120, lambda x, w: np.exp2(x)),
    ("expm1(x)", -80, 80, lambda x, w: np.expm1(x)),
    ("log(x)", 0.5, 2, lambda x, w: np.log(x)),
    ("log(x)", 2, 1e30, lambda x, w: np.log(x)),
    ("log2(x)", 0.5, 2, lambda x, w: np.log2(x)),
    ("log2(x)", 2, 1e30, lambda x, w: np.log2(x)),
    ("log1p(x)", -0.999, 1000, lambda x, w: np.log1p(x)),
    ("pow(x, w)", 1e-6, 1e6, lambda x, w: x**w),
    ("sin(x)", -1e6, 1e6, lambda x, w: np.sin(x)),
    ("cos(x)", -1e6, 1e6, lambda x, w: np.cos(x)),
    ("tan(x)", -1e6, 1e6, lambda x, w: np.tan(x)),
    ("tanh(x)", -10, 10, lambda x, w: np.tanh(x)),
    ("erf(x)", -6, 6, lambda x, w: erf(x)),
    ("sigmoid(x)", -20, 20, lambda x, w: 1 / (1 + np.exp(-x))),
]


def sample(rng: np.random.Generator, low: float, high: float, count: int) -> np.ndarray:
    spread = np.exp(rng.uniform(np.log(low if low > 0 else 1e-6), np.log(high), count))
    spread = np.where((rng.random(count) < 0.5) & (-spread >= low), -spread, spread)
    return np.where(np.arange(count) % 2, rng.uniform(low, high, count), spread)


def measure(options: argparse.Namespace, name: str, dtype: type, flags: list[str]) -> list[str]:
    """One column: the largest errors, in units in the last place."""
    rng = np.random.default_rng(0)
    xs: np.ndarray = np.array([sample(rng, low, high, options.samples) for _, low, high, _ in FUNCTIONS], dtype)
    ws: np.ndarray = rng.uniform(-4, 4, options.samples).astype(dtype)
    source = f"@grid(cdiv(N, 128))\nkernel k(xs: {name}[F, N], ws: {name}[N], y: out {name}[F, N]):\n"
    source += "    i = program_id(0) * 128 + arange(128)\n    w = ws[i]\n"
    source += "".join(f"    x = xs[{k}, i]\n    y[{k}, i] = {row[0]}\n" for k, row in enumerate(FUNCTIONS))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.tile").write_text(source)
        np.save(Path(folder, "xs"), xs)
        np.save(Path(folder, "ws"), ws)
        words = ["run", f"{folder}/k.tile", "--device", options.device, *flags, "--save", f"y={folder}/y.npy"]
        subprocess.run([options.tilec, *words, f"xs={folder}/xs.npy", f"ws={folder}/ws.npy"], check=True)
        ys = np.load(Path(folder, "y.npy"))
    cells = []
    for (call, _, _, reference), x, y in zip(FUNCTIONS, xs, ys, strict=True):
        want = reference(x.astype(np.longdouble), ws.astype(np.longdouble))
        ulps = float(np.max(abs(y - want) / np.spacing(abs(want).astype(dtype))))
        if not ulps <= options.most:
            sys.exit(f"{call} on {name} is off by {ulps} units in the last place")
        absolute = f" ({float(np.max(abs(y - want))):.0e} absolute)" if call.startswith("log") and ulps > 100 else ""
        cells.append((f"{ulps:.1f}" if ulps < 10 else f"{ulps:,.0f}") + absolute)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", required=True)
    parser.add_argument("--tilec", default="tilec")
    parser.add_argument("--samples", type=int, default=100_000, help="for each row")
    parser.add_argument("--update", type=Path, help="a page whose table is replaced")
    parser.add_argument("--most", type=float, default=np.inf, help="fail at any larger error")
    options = parser.parse_args()
    columns = [measure(options, *column) for column in COLUMNS]
    table = HEAD + "".join(
        f"| `{call}` | {low:g} to {high:g} | {' | '.join(cells)} |\n"
        for (call, low, high, _), *cells in zip(FUNCTIONS, *columns, strict=True)
    )
    print(table, end="")
    if options.update:
        options.update.write_text(re.sub(re.escape(HEAD) + r"(\|.*\n)*", table, options.update.read_text()))


if __name__ == "__main__":
    main()
