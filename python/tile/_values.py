"""Recognises each framework's element types and numbers, without importing any."""

from typing import Any

# For each of Tile's types: DLPack's code and bits, and the name that the frameworks share.
TYPES = {
    "bool": (6, 8, "bool"),
    **{f"i{bits}": (0, bits, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (1, bits, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": (2, bits, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": (4, 16, "bfloat16"),
    "f8e4m3": (10, 8, "float8_e4m3fn"),
    "f8e5m2": (12, 8, "float8_e5m2"),
}
NAMES = {(code, bits): name for name, (code, bits, _) in TYPES.items()}
_BY_ANY_NAME = {each: (code, bits) for name, (code, bits, common) in TYPES.items() for each in (name, common)}


def common_name(name: str) -> str:
    return TYPES[name][2]


def dlpack_type(dtype: object) -> tuple[int, int] | None:
    """Takes "f16", "float16", `torch.float16`, `numpy.float16` or `numpy.dtype("float16")`."""
    if hasattr(dtype, "__dlpack__") and not isinstance(dtype, type):
        return None  # Printing a tensor would wait for its GPU.
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return _BY_ANY_NAME.get(name.removeprefix("torch."))


def plain_number(value: Any) -> object:
    """A NumPy scalar as Python's own number, and anything else as it is."""
    is_scalar = any((each.__module__, each.__name__) == ("numpy", "generic") for each in type(value).__mro__)
    return value.item() if is_scalar else value
