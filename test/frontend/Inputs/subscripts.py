"""subscripts.py DEVICE: reads a tensor by every kind of subscript, and compares with NumPy."""

import numpy as np
from kernel import run

x = np.arange(1, 106, dtype=np.int32).reshape(3, 5, 7)
i, j = np.array([4, 0, 2], np.int8), np.array([6, 6, 1], np.uint32)
padded = np.pad(x, 4)
READS = {
    "x[-1, -2, :]": x[-1, -2, :],
    "x[-4, 0, :]": 0 * x[0, 0],
    "x[0 - 1, 0, :]": 0 * x[0, 0],
    "x[1, :-1, -3:]": x[1, :-1, -3:],
    "x[:3, ..., 1::4]": x[..., 1::4],
    "x[None, 2, ..., None]": x[None, 2, ..., None],
    "x[1, 3:8, p - 4:p + 1:2]": padded[5, 7:12, 2:7:2],
    "x[M - 2:M, 0, 3 * (p // 2):(p // 2 + 1) * 3]": x[1:, 0, 3:6],
    "x[0, 0, x[0, 0, p - 1]:x[0, 0, p - 1] + 4]": x[0, 0, 2:6],
    "x[0, 0, 2 * i[2]:2 * (i[2] + 1)]": x[0, 0, 4:6],
    "x[0, 0, p << 1:(p + 1) << 1]": x[0, 0, 4:6],
    "x[0, 0, arange(p, p + 3)]": x[0, 0, 2:5],
    "x[1, i, j]": x[1][np.ix_(i, j)],
    "x.at[:3, i, j]": x[:, i, j],
    "x[:3, i[:, None], j]": x[:, i[:, None], j],
    "x.at[i // 2, :, j]": x[i // 2, :, j],
    "load(x[0, i + 1, :2], mask=j[:, None] > 1, other=-5)": np.array([[-5, -5], x[0, 1, :2], [-5, -5]]),
}

for text, want in READS.items():
    body = ["i, j, p = i[:], j[:], p[]", f"value = {text}", f"assert value.ndim == {want.ndim}", "y[...] = value"]
    declared = "x: i32[M, 5, 7], i: i8[3], j: u32[3], p: i32[]"
    got = run(declared, f"i32{list(want.shape)}", body, x=np.asfortranarray(x), i=i, j=j, p=np.int32(2))
    np.testing.assert_array_equal(got, want, text)
