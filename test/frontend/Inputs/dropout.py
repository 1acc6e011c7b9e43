"""dropout.py DEVICE: its masks are those of the generator below, which passes tests of independence."""

import numpy as np
from func import agree, refused


def keys(count, step, start):
    key = np.arange(count, dtype=np.uint32) * np.uint32(step) + np.uint32(start)
    key = (key ^ key >> 15) * np.uint32(0x735A2D97)
    return key ^ key >> 15 | 1


def kept(shape, p, seed):
    z = (seed + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    z ^= z >> 31
    rows = keys(int(np.prod(shape[:-1])), 0x9E3779B1, z % 2**32)
    columns = keys(shape[-1] if shape else 1, 0x85EBCA6B, z >> 32)
    return (rows[:, None] * columns > int(float(np.float32(p)) * 2**32)).reshape(shape)


def masks():
    x = np.random.default_rng(8).standard_normal((3, 17, 37)).astype(np.float32)
    cases = {
        "dropout(x, 0.1, 5)": x * kept(x.shape, 0.1, 5) / 0.9,
        "dropout(x.T, p, seed)": x.mT * kept(x.mT.shape, 0.75, -(2**40)) * 4,
        "dropout(x[0, 0], 0.5, u8(1))": x[0, 0] * kept((37,), 0.5, 1) * 2,
        "dropout(x, 0, 5)": x,
        "dropout(x, 1, 5)": 0 * x,
    }
    cases |= {f"dropout(x[0, 0, 0], 0.5, {seed})": x[0, 0, 0] * kept((), 0.5, seed) * 2 for seed in range(4)}
    agree(cases, x=(x, "B, M, N"), p=(np.array(0.75, np.float32), ""), seed=(np.array(-(2**40)), ""))
    refused("func f(x: f32[N], p: f32) -> f32[N]:\n    return dropout(x, p, 0)", "from 0 to 1", x=x[0, 0], p=1.5)


def standard(shape, p, seed):
    return ((kept(shape, p, seed) - (1 - p)) / np.sqrt(p * (1 - p))).astype(np.float32)


def check_mean_is_zero(terms, what):
    deviations = terms.sum(dtype=float) / np.sqrt(terms.size)
    assert abs(deviations) < 5, f"{what} is {deviations} standard deviations from 0"


def independence(p, seed):
    z = standard((1024, 1024), p, seed)
    check_mean_is_zero(z, "the mean")
    for shift in [(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0), (0, 8), (8, 0), (8, 8), (0, 256), (256, 0)]:
        check_mean_is_zero(z * np.roll(z, shift, (0, 1)), f"the correlation at {shift}")
    check_mean_is_zero(np.triu(z * z.T, 1) * np.sqrt(2), "the correlation with the transpose")
    check_mean_is_zero(z[::2, ::2] * z[::2, 1::2] * z[1::2, ::2] * z[1::2, 1::2], "the product of a square's corners")
    for other in (seed + 1, seed + 2**32, seed ^ 2**62):
        check_mean_is_zero(z * standard(z.shape, p, other), f"the correlation with seed {other}")
    for lines in (z, z.T):
        check_mean_is_zero((lines.sum(1) ** 2 / 1024 - 1) / np.sqrt(2), "the excess variance of the lines' sums")
        pairs = (lines @ lines.T / 32)[np.triu_indices(1024, 1)]
        assert abs(pairs.std() - 1) < 0.02 and np.mean(abs(pairs) > 5) < 1e-4, "some lines are correlated"
    for shape in ((1, 2**18), (2**18, 1)):
        line = standard(shape, p, seed).ravel()
        for shift in (1, 2, 3, 16, 1024, 2**15, 2**16):
            check_mean_is_zero(line * np.roll(line, shift), f"the correlation at {shift} in {shape}")


masks()
for probability, first_seed in ((0.5, 0), (0.1, 1), (0.9, 1234567)):
    independence(probability, first_seed)
