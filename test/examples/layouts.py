"""A layout makes a view of a given shape from the arrays that `new` gives, which start on 256 bytes."""

import numpy as np


def dense(new, shape):
    return new(shape)


def transposed(new, shape):
    return new((*shape[:-2], shape[-1], shape[-2])).swapaxes(-1, -2) if len(shape) > 1 else new(shape)


def heads_inside(new, shape):
    return new((shape[0], shape[2], shape[1], shape[3])).swapaxes(1, 2)


def sliced(new, shape):
    """Aligned rows with a margin on each side, whatever their length."""
    margins = [1] * (len(shape) - 1) + [8]
    whole = new((*(extent + 2 for extent in shape[:-1]), shape[-1] // 8 * 8 + 24))
    return whole[tuple(slice(margin, margin + extent) for margin, extent in zip(margins, shape, strict=True))]


def stepped(new, shape):
    return new((*shape[:-1], 2 * shape[-1]))[..., ::2]


def backwards(new, shape):
    return np.flip(new(shape))


def misaligned(new, shape):
    return new((int(np.prod(shape)) + 1,))[1:].reshape(shape)


def repeated(new, shape):
    """A zero stride on the first axis, so only for what is read."""
    whole = new((1, *shape[1:]))
    return np.lib.stride_tricks.as_strided(whole, shape, (0, *whole.strides[1:]))
