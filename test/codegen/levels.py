"""Quantised weights, made into floats: cases for conformance/run.py. Every value of a byte is among them."""

import itertools

import numpy as np
from case import bf16
from draws import CASES, add, rng

__all__ = ["CASES"]

ROUND = {"bf16": bf16, "f16": np.float16, "f32": np.float32}
ROWS = 21
BYTES = np.stack([rng.permutation(256) for _ in range(ROWS)]).astype(np.uint8)
WORDS, SIGNED = BYTES.view(np.int32), BYTES.view(np.int8)
ZEROS = rng.integers(0, 256, (ROWS, 1)).astype(np.uint8)


def fields(width, count):
    return (WORDS[..., None] >> width * np.arange(count) & (1 << width) - 1).reshape(ROWS, -1)


def nibbles(*parts):
    return np.stack(parts, -1).reshape(ROWS, -1).astype(int)


# The tensor's type and contents, a formula of its tile `w`, and the levels.
PACKINGS = {
    "bytes": ("u8", BYTES, "w - 128", BYTES.astype(int) - 128),
    "unsigned": ("u8", BYTES, "w", BYTES),
    "signed": ("i8", SIGNED, "w", SIGNED),
    "far": ("u8", BYTES, "w + 300", BYTES.astype(int) + 300),
    "nibbles": ("u8", BYTES, "stack([w >> 4, w & 15], axis=-1) - 8", nibbles(BYTES >> 4, BYTES & 15) - 8),
    "twos": ("i8", SIGNED, "stack([i8(w << 4) >> 4, w >> 4], axis=-1)", nibbles(SIGNED << 4 >> 4, SIGNED >> 4)),
    "pairs": ("i32", WORDS, "(w[..., None] >> i32(2 * arange(16)) & 3) - 1", fields(2, 16) - 1),
    "straddling": ("i32", WORDS, "(w[..., None] >> i32(3 * arange(8)) & 7) - 4", fields(3, 8) - 4),
    "zeros": (
        "i32",
        WORDS,
        "(w[..., None] >> i32(4 * arange(8)) & 15) - (z[..., None] >> 4)",
        fields(4, 8) - (ZEROS >> 4),
    ),
}
SCALINGS = {"n": lambda n, s, o: n, "n * s": lambda n, s, o: n * s, "n * s + o": lambda n, s, o: n * s + o}

for (name, (stored, packed, formula, levels)), kind in itertools.product(PACKINGS.items(), ROUND):
    s, o = (ROUND[kind](bf16(rng.uniform(0.01, 0.1, (ROWS, 1)) * rng.choice([-1, 1]))) for _ in "so")
    stores = "".join(f"\n    y[{i}, :, :] = T({scaling})" for i, scaling in enumerate(SCALINGS))
    source = f"""@grid(1)
kernel dequantised[T = bf16](
    packed: {stored}[{ROWS}, {packed.shape[1]}], zeros: u8[{ROWS}, 1], scales: T[{ROWS}, 1], offsets: T[{ROWS}, 1],
    y: out T[3, {ROWS}, {levels.shape[1]}],
):
    w, z, s, o = packed[:, :], zeros[:, :], scales[:, :], offsets[:, :]
    n = reshape({formula}, [{ROWS}, {levels.shape[1]}]){stores}
"""
    wanted = [ROUND[kind](scaled(levels.astype(float), s, o)) for scaled in SCALINGS.values()]
    add(name, source, dict(packed=packed, zeros=ZEROS, scales=s, offsets=o), dict(y=np.stack(wanted)), T=kind)
