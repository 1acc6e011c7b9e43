"""einsum.py DEVICE: products of vectors, chains of products and `einsum`, against NumPy."""

import numpy as np
from func import agree, refused

rng = np.random.default_rng(7)
SHAPES = {"q": "B, H, S, D", "k": "B, H, L, D", "w": "H, D, L", "m": "S, D", "s": "D, D", "v": "D", "u": "1, D"}
SIZES = {"B": 2, "H": 3, "S": 5, "L": 7, "D": 11, "1": 1}
arguments = {
    name: (rng.integers(-2, 3, [SIZES[each] for each in shape.split(", ")]).astype(np.float16), shape)
    for name, shape in SHAPES.items()
}
exact = {name: array.astype(float) for name, (array, _) in arguments.items()}

TEXTS = [
    "m @ v",
    "v @ m.mT",
    "v @ v",
    "q @ v",
    "v @ w",
    "m @ s @ m.mT",
    "m @ (s @ v)",
    "v @ s @ v",
    'einsum("bhqd,bhkd->bhqk", q, k)',
    'einsum("bhqd, bhkd -> kqb", q, k)',
    'einsum("bhqd,hdk->bqk", q, w)',
    'einsum("qd,hdk->khq", m, w)',
    'einsum("bhqd,d->q", q, v)',
    'einsum("bhqd,bhqd->bq", q, q)',
    'einsum("bhqd,bhqd->", q, q)',
    'einsum("qd,d->dq", m, v)',
    'einsum("a,A->aA", v, v)',
    'einsum("qd,qd->q", m, u)',
    'einsum("qd,qd->d", u, m)',
    'einsum("...qd,...dk->...qk", q, w)',
    'einsum("b...d,d->...b", q, v)',
    'einsum("bhqd->dbq", q)',
    'einsum("ii->i", s)',
    'einsum("ii->", s)',
    'einsum("ii,qi->q", s, m)',
    'einsum(",d->d", 3, v)',
    'einsum("qd,de,ke->qk", m, s, m)',
    'einsum("qd,d,hdk,d->qk", m, v, w, v)',
]
agree({text: eval(text, exact | {"einsum": np.einsum}) for text in TEXTS}, **arguments)

# A partial result is rounded, which shows: f16 has no 2049.
a, b = np.array([[2048, 1]], np.float16), np.ones((2, 1), np.float16)
rounded = {
    "a @ b @ b.T": [[2048.0, 2048]],
    "b @ dot(a, b)": [[2048.0], [2048]],
    "linear(a, b) @ b.T": [[2048.0, 2048]],
    'einsum("ij,jk,lk->il", a, b, b)': [[2048.0, 2048]],
    "a @ b @ f32(b.T)": [[2049.0, 2049]],
    'einsum("ij,jk->ik", a, f32(b))': [[2049.0]],
    'einsum("ij,jk,lk->il", a * 0.5, b, i8(b))': [[1024.5, 1024.5]],
}
agree(rounded, "def linear(x, w):\n    return x @ w", a=(a, "M, K"), b=(b, "K, N"))

# Beside an f64, a float that is made of integers is worked out in f64.
thirds = {
    "(f64(a) @ f64(b) @ (arange(1, 2) / 3) - 683) * 1e6": [0.0],
    '(einsum("ij,j->i", f64(a), arange(1, 3) / 3) - 2050 / 3) * 1e6': [0.0],
}
agree(thirds, a=(a, "M, K"), b=(b, "K, N"))

source = 'func f(a: f16[M, K], b: f16[L, N]) -> f32[M, N]:\n    return einsum("ik,kj->ij", a, b)'
refused(source, "`einsum` is given `f16[M, K]` and `f16[L, N]`, which differ along `k`", a=a, b=a)
