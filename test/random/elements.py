"""The element types: how they promote, how they are stored, and random data of each."""

import numpy as np

INTS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64"]
TYPES = ["bool", *INTS, *FLOATS]
SMALL = 4  # Whole numbers up to this are exact in every float type.
ROUNDING = {"f16": 2.0**-11, "bf16": 2.0**-8}  # The largest relative error of a cast.
AWKWARD = [np.nan, np.inf, -np.inf, -0.0, 0.5, 1.5, -2.5, 127.5, 255.5, 448, 464, 65520, 2.0**31, -(2.0**63), 2.0**64]


def bits(kind):
    return 8 if kind == "bool" or kind.startswith("f8") else int(kind.lstrip("iubf"))


def widened(kind):
    """The type in which arithmetic on `kind` is done."""
    return kind if bits(kind) >= 32 else "f32" if kind in FLOATS else "i32"


def promoted(left, right):
    """The type of arithmetic on the two, or None where the language asks for a cast."""
    kinds = {widened(left), widened(right)}
    if kinds in ({"i32", "u32"}, {"i64", "u64"}):
        return None
    return max(kinds, key=lambda kind: (kind in FLOATS, bits(kind)))


def storage(kind):
    letter = "u" if kind in ("bool", "bf16", "f8e4m3", "f8e5m2") else kind[0]
    return np.dtype(f"{letter}{bits(kind) // 8}")


def decode(stored, kind):
    """Floats as float64, and integers as they are."""
    with np.errstate(invalid="ignore"):
        if kind == "bf16":
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        elif kind == "f8e5m2":
            stored = (stored.astype(np.uint16) << 8).view(np.float16)
        elif kind == "f8e4m3":
            half = ((stored.astype(np.uint16) & 0x80) << 8 | (stored.astype(np.uint16) & 0x7F) << 7).view(np.float16)
            stored = np.where(stored & 0x7F == 0x7F, np.nan, half.astype(np.float64) * 256)
        return stored.astype(np.float64) if kind in FLOATS else stored


def encode(values, kind):
    """Floats as a type of at least 16 bits stores them. `bf16` truncates."""
    if kind == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    with np.errstate(over="ignore"):
        return values.astype(storage(kind))


def sample(random, kind, count, wild):
    """`count` stored elements: small whole numbers or, if `wild`, values from the type's whole range."""
    whole = random.integers(-SMALL, SMALL + 1, count)
    if kind == "bool":
        return (whole > 0).astype(np.uint8)
    if kind in INTS or kind.startswith("f8"):
        anything = np.frombuffer(random.bytes(count * bits(kind) // 8), storage(kind))
        if kind in INTS:
            return np.where(wild & (random.random(count) < 0.7), anything, whole.astype(storage(kind)))
        codes = decode(np.arange(256, dtype=np.uint8), kind)
        return anything if wild else (whole[:, None] == codes).argmax(axis=1).astype(np.uint8)
    values = whole.astype(np.float64)
    if wild:
        values = random.standard_normal(count) * 10.0 ** random.integers(-3, 6, count)
        values = np.where(random.random(count) < 0.1, random.choice(AWKWARD, count), values)
    return encode(values, kind)
