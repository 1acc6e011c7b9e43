"""windows.py DEVICE: convolutions and pools, against loops over their taps."""

import numpy as np
from func import agree, refused

rng = np.random.default_rng(6)


def whole(*shape, kind=np.float16):
    return rng.integers(-4, 5, shape).astype(kind)


def per_axis(axes, *options):
    return [np.broadcast_to(option, axes) for option in options]


def shifted(tap, counts, stride, dilation):
    """The slices that one tap reads for all the outputs."""
    return (
        ...,
        *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in zip(tap, counts, stride, dilation, strict=True)),
    )


def taps_of(x, size, stride, padding, dilation=1, fill=0):
    stride, padding, dilation = per_axis(len(size), stride, padding, dilation)
    x = np.pad(x.astype(float), [(0, 0)] * (x.ndim - len(size)) + [(p, p) for p in padding], constant_values=fill)
    counts = (x.shape[-len(size) :] - dilation * (np.array(size) - 1) - 1) // stride + 1
    return {tap: x[shifted(tap, counts, stride, dilation)] for tap in np.ndindex(*size)}


def mix(matrix, x, groups):
    """Each group's part of `matrix`, which is [outputs, inputs of a group], applied to its channels of `x`."""
    parts = zip(np.split(matrix.astype(float), groups), np.split(x, groups, 1), strict=True)
    return np.concatenate([np.einsum("kc,nc...->nk...", *pair) for pair in parts], 1)


def conv(x, w, stride=1, padding=0, dilation=1, groups=1):
    return sum(
        mix(w[(..., *tap)], part, groups) for tap, part in taps_of(x, w.shape[2:], stride, padding, dilation).items()
    )


def conv_transpose(x, w, stride=1, padding=0, output_padding=0, dilation=1, groups=1):
    stride, padding, extra, dilation = per_axis(w.ndim - 2, stride, padding, output_padding, dilation)
    full = (np.array(x.shape[2:]) - 1) * stride + dilation * (np.array(w.shape[2:]) - 1) + 1 + extra
    y = np.zeros((len(x), w.shape[1] * groups, *full))
    for tap in np.ndindex(w.shape[2:]):
        matrix = np.concatenate([part.T for part in np.split(w[(..., *tap)], groups)])
        y[shifted(tap, x.shape[2:], stride, dilation)] += mix(matrix, x, groups)
    return y[(..., *(slice(p, n - p) for p, n in zip(padding, full, strict=True)))]


def pool(combine, fill, x, size, stride=None, padding=0):
    size = np.broadcast_to(size, x.ndim - 2) if np.isscalar(size) else size
    return combine(list(taps_of(x, size, size if stride is None else stride, padding, fill=fill).values()), axis=0)


REFERENCES = {
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": lambda *given, **options: pool(np.max, -np.inf, *given, **options),
    "avg_pool": lambda *given, **options: pool(np.mean, 0, *given, **options),
}


def calls(texts, unbatched, **arguments):
    """The calls are Python too."""
    arrays = {name: array for name, (array, _) in arguments.items()}
    cases = {text: eval(text, REFERENCES | arrays | {"C": arrays["x"].shape[1]}) for text in texts}
    cases |= {text.replace("(x", "(x[1]"): cases[text][1] for text in unbatched}
    agree(cases, **arguments)


def main():
    texts = [
        "conv(x, w)",
        "conv(x, w, 2, 3, 2)",
        "conv_transpose(x, w[:4], 3, 1, 2)",
        "max_pool(x, 3, 2, 1)",
        "avg_pool(x, 4)",
    ]
    calls(texts, texts, x=(whole(2, 4, 19), "N, C, L"), w=(whole(5, 4, 3), "K, C, R"))
    texts = [
        "conv(x, w, stride=[2, 1], padding=[0, 2], dilation=[1, 3])",
        "conv(x, w[:, :2], padding=1, groups=3)",
        "conv_transpose(x, w[:6, :2], stride=[2, 3], padding=[1, 0], output_padding=[1, 2], groups=2)",
        "max_pool(x, [3, 2], [1, 2], [1, 0])",
        "conv(x, w)",
        "conv(x, w[:6, :1], stride=2, groups=C)",
        "conv(x, w[..., :1, :1], stride=3)",
        "conv_transpose(x, w[:6])",
        "conv_transpose(x, w[:6, :1], padding=2, output_padding=1, dilation=2, groups=C)",
        "max_pool(x, 2)",
        "max_pool(x - 9, 3, stride=2, padding=1)",
        "avg_pool(x, 3, stride=2, padding=1)",
        "avg_pool(x, [7, 9])",
    ]
    calls(texts, texts[:4], x=(whole(2, 6, 7, 9), "N, C, H, W"), w=(whole(9, 6, 3, 2), "K, C, 3, 2"))
    texts = [
        "conv(x, w, stride=[1, 2, 3], padding=1, groups=2)",
        "conv_transpose(x, w, stride=2, padding=1, groups=2)",
        "max_pool(x, 2, padding=1)",
        "avg_pool(x, [1, 2, 3], 1)",
    ]
    x, w = whole(2, 4, 3, 5, 4, kind=np.int8), whole(4, 2, 2, 3, 2, kind=np.int8)
    calls(texts, [], x=(x, "N, C, D, H, W"), w=(w, "C, K, Q, R, S"))

    x, w = whole(2, 3, 5, 8), whole(3, 3, 3, 3)
    x[0, 0, :2], x[1, 1, 2, 2] = -np.inf, np.nan
    agree({"max_pool(x, 2, padding=1)": REFERENCES["max_pool"](x, 2, padding=1)}, x=(x, "N, C, H, W"))
    x = whole(2, 3, 5, 8)
    meeting = {
        "conv(x, w, padding=1) + x": conv(x, w, padding=1) + x,
        "conv(x, w, 2, 1) + x[..., ::2, ::2] + max_pool(x, 1, 2)": conv(x, w, 2, 1) + 2 * x[..., ::2, ::2],
    }
    agree(meeting, x=(x, "N, C, H, W"), w=(w, "C, C, 3, 3"))

    source = "func f(x: f16[N, C, L], w: f16[K, G, R]) -> f32[]:\n    return sum(conv(x, w, groups=2))"
    refused(source, "must have `w.shape[1] * groups` channels", x=whole(1, 5, 4), w=whole(2, 2, 3))
    refused(source, "`groups` must divide the number of filters", x=whole(1, 4, 4), w=whole(3, 2, 3))
    refused(source, "the window is larger than the padded input", x=whole(1, 4, 2), w=whole(2, 2, 3))


if __name__ == "__main__":
    main()
