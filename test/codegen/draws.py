"""Seeded draws, and the list of cases that they go into. TILE_TEST_SEED draws others."""

import os

import numpy as np
from case import Case, bf16

rng = np.random.default_rng(int(os.environ.get("TILE_TEST_SEED", "0")))
CASES = []


def pick(*choices):
    return choices[rng.integers(len(choices))]


def randn(*shape):
    return bf16(rng.standard_normal(shape))


def ints(*shape):
    """Small enough that sums of products are exact, in every type."""
    return rng.integers(-3, 4, shape).astype(np.float32)


def add(kind, source, args, expect, tolerance=0.0, warps=None, stages=None, **defines):
    name = f"{kind}_{len(CASES)}" + "".join(f"_{key}{value}" for key, value in defines.items())
    hints = {key: value for key, value in dict(warps=warps, stages=stages).items() if value}
    CASES.append(Case(f"{name}_warps{warps}", source, args, expect, tolerance, defines, hints))
