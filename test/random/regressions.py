"""The faults that random programs have found, each reduced to a case for conformance/run.py."""

import numpy as np
from case import Case

CASES = [
    Case(
        "scalar_16_bit_float_to_f8",
        """
        @grid(1)
        kernel narrow(x: f32[N], y: out f8e5m2[N], z: out f8e4m3[N]):
            for i in range(N):
                y[i] = bf16(x[i])
                z[i] = f16(x[i])
        """,
        {"x": np.float32([1.125, -3.3, 60000])},
        {"y": np.float32([1, -3.5, 57344]), "z": np.float32([1.125, -3.25, 448])},
    ),
    Case(
        "print_beside_a_producer",
        """
        @grid(1)
        kernel square(x: f16[64, 64], y: out f32[64, 64]):
            print("squaring")
            y[...] = x[...] @ x[...]
        """,
        {"x": np.eye(64, k=1, dtype=np.float16)},
        {"y": np.eye(64, k=2)},
    ),
]
