"""Spells each of ATen's operations that the backend knows with Tile's built-ins.

A rule takes the result and the operation's arguments, and gives an expression, or raises `Unknown`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .operands import NARROW, Operand, at_least, exactly, listed, number
from .steps import Unknown

Rule = Callable[..., str]


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise Unknown(reason)


def _narrowed(y: Operand, text: str) -> str:
    """Tile's arithmetic on small integers gives an `i32`."""
    return f"{y.type}({text})" if y.dtype.itemsize < 4 and not y.dtype.is_floating_point else text


def _arithmetic(form: str) -> Rule:
    return lambda y, *operands: _narrowed(y, form.format(*(at_least(each, y.dtype) for each in operands)))


def _scaled(form: str) -> Rule:
    plain, scaled = _arithmetic(form.format("{0}", "{1}")), _arithmetic(form.format("{0}", "{2} * {1}"))
    return lambda y, a, b, alpha: plain(y, a, b) if alpha == 1 else scaled(y, a, b, alpha)


def _choice(form: str) -> Rule:
    """It gives one of its operands, so a number is first rounded as PyTorch rounds it."""

    def spell(value: Any, y: Operand) -> str:
        return "None" if value is None else (at_least if isinstance(value, Operand) else exactly)(value, y.dtype)

    return lambda y, *operands: form.format(*(spell(each, y) for each in operands))


def _comparison(sign: str) -> Rule:
    def rule(y: Operand, a: Operand, b: Any) -> str:
        dtype = torch.result_type(a.tensor, b.tensor if isinstance(b, Operand) else 1 if _is_size(b) else b)
        return f"{exactly(a, dtype)} {sign} {exactly(b, dtype)}"

    return rule


def _is_size(value: object) -> bool:
    return isinstance(value, torch.SymInt)


def _bitwise(form: str) -> Rule:
    return lambda y, *operands: form.format(*(exactly(each, y.dtype) for each in operands))


def _rounding(name: str) -> Rule:
    return lambda y, x: f"{name}({x.exact})" if x.dtype.is_floating_point else x.name


def _where(y: Operand, condition: Operand, a: Any, b: Any) -> str:
    return _choice(f"where({exactly(condition, torch.bool)}, {{}}, {{}})")(y, a, b)


def _cast(y: Operand, x: Operand, *_: object) -> str:
    if x.dtype in NARROW and y.dtype in (torch.float32, torch.float64):
        return f"{y.type}({x})"
    return x.exact if x.dtype == y.dtype else f"{y.type}({x.exact})"


def _reshape(y: Operand, x: Operand, *_: object) -> str:
    return x.name if x.shape == y.shape else f"reshape({x}, {y.shape})"


def _permute(y: Operand, x: Operand, axes: Sequence[int]) -> str:
    return f"permute({x}, {listed(each % len(axes) for each in axes)})"


def _transpose(y: Operand, x: Operand, a: int = 0, b: int = -1) -> str:
    if (rank := x.tensor.ndim) < 2:
        return x.name
    return _permute(y, x, [{a % rank: b, b % rank: a}.get(axis, axis) for axis in range(rank)])


def _along(x: Operand, axis: int, subscript: str) -> str:
    _require(x.tensor.ndim, "its tensor has no axes")
    return f"{x}[{':, ' * (axis % x.tensor.ndim)}{subscript}]"


def _slice(y: Operand, x: Operand, axis: int, start: Any, end: Any, step: Any) -> str:
    first = 0 if start is None else torch.sym_max(start + x.tensor.shape[axis], 0) if start < 0 else start
    stop = first + (y.tensor.shape[axis] - 1) * step + 1
    return _along(x, axis, f"{number(first)}:{number(stop)}" + ("" if step == 1 else f":{number(step)}"))


def _select(y: Operand, x: Operand, axis: int, index: Any) -> str:
    return _along(x, axis, number(index + x.tensor.shape[axis] if index < 0 else index))


def _index(y: Operand, x: Operand, indices: Sequence[Operand | None]) -> str:
    axes = [axis for axis, each in enumerate(indices) if each]
    _require(axes == list(range(axes[0], axes[-1] + 1)), "its indices are not on neighbouring axes")
    _require(all(each.type in ("i32", "i64") for each in indices if each), "it selects by a mask")
    wrapped = (
        f"where({each} < 0, {each} + {number(size)}, {each})" if each else ":"
        for each, size in zip(indices, x.tensor.shape, strict=False)
    )
    return f"{x}.at{listed(wrapped)}"


def _embedding(y: Operand, table: Operand, ids: Operand, padding: int, by_frequency: bool, sparse: bool) -> str:
    _require(not (by_frequency or sparse), "its gradient is sparse, or scaled by frequency")
    rows = f"{table}.at[{ids}]"
    return rows if padding < 0 else f"where(({ids} == {number(padding)})[..., None], detach({rows}), {rows})"


def _gather(y: Operand, x: Operand, axis: int, index: Operand, sparse: bool) -> str:
    _require(x.tensor.ndim == index.tensor.ndim > 0 and not sparse, "its gradient is sparse, or it has no axes")
    kept = (":" if each == axis % x.tensor.ndim else f":{number(size)}" for each, size in enumerate(y.tensor.shape))
    return f"take_along({x}{listed(kept)}, {index}, {axis})"


def _roll(y: Operand, x: Operand, shifts: Sequence[Any], axes: Sequence[int]) -> str:
    _require(axes and x.tensor.ndim, "it names no axis")
    return f"roll({x}, {listed(shifts)}, {list(axes)})"


def _pad(y: Operand, x: Operand, widths: Sequence[Any], value: Any) -> str:
    _require(all(statically_known_true(each >= 0) for each in widths), "it crops")
    pairs = [f"({number(before)}, {number(after)})" for before, after in zip(widths[::2], widths[1::2], strict=True)]
    return f"pad({x}, {listed(['(0, 0)'] * (x.tensor.ndim - len(pairs)) + pairs[::-1])}, {exactly(value, y.dtype)})"


def _concat(y: Operand, parts: Sequence[Operand], axis: int) -> str:
    names = [exactly(each, y.dtype) for each in parts]
    return f"concat({listed(names)}, {axis})" if len(names) > 1 else names[0]


def _arange(y: Operand, start: Any, step: Any) -> str:
    places = f"arange({number(y.tensor.shape[0])})"
    if y.dtype.is_floating_point:
        return f"{y.type}(f64({places}) * {exactly(step, torch.float64)} + {exactly(start, torch.float64)})"
    _require(not isinstance(start, float) and not isinstance(step, float), "it counts integers in floats")
    places += ("" if step == 1 else f" * {number(step)}") + ("" if number(start) == "0" else f" + {number(start)}")
    return places if y.type == "i64" else f"{y.type}({places})"


def _reduction(name: str, operand: Callable[[Operand, Operand], str] = lambda y, x: x.exact) -> Rule:
    def rule(y: Operand, x: Operand, axes: Any = None, keep: bool = False, *_: object, more: str = "") -> str:
        _require(x.tensor.ndim, "its tensor has no axes")
        _require(axes != [] or name not in ("any", "all"), "it reduces along no axis")
        along = "" if axes in (None, []) else f", axis={axes if isinstance(axes, int) else list(axes)}"
        return _narrowed(y, f"{name}({operand(y, x)}{along}{', keepdims=true' if keep else ''}{more})")

    return rule


def _summed(y: Operand, x: Operand) -> str:
    return at_least(x, y.dtype)


def _spread(name: str) -> Rule:
    def rule(y: Operand, x: Operand, axes: Any, correction: Any, keep: bool) -> str:
        ddof = 1 if correction is None else correction
        _require(ddof == int(ddof), "its correction is a fraction")
        return _reduction(name, _summed)(y, x, axes, keep, more=f", ddof={int(ddof)}")

    return rule


def _rows(name: str) -> Rule:
    def rule(y: Operand, x: Operand, axis: int, *_: object) -> str:
        _require(x.tensor.ndim, "its tensor has no axes")
        return _narrowed(y, f"{name}({_summed(y, x)}, {axis})")

    return rule


def _norm(name: str, y: Operand, x: Operand, shape: Sequence[Any], eps: float | None, *factors: Operand | None) -> str:
    _require(len(shape) == 1, "it normalises several axes")
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    return f"{name}({x}, {', '.join(at_least(each, y.dtype) if each else 'None' for each in factors)}, {number(eps)})"


def _cross_entropy(y: Operand, x: Operand, labels: Operand, weight: Any, how: int, ignore: int, smooth: float) -> str:
    is_plain = x.tensor.ndim == 2 and labels.type == "i64" and not weight and smooth == 0
    _require(is_plain, "it has weights, smoothing or probabilities, or its logits are not a matrix")
    losses = f"cross_entropy({x}, {labels}, {number(ignore)})"
    return [losses, f"sum({losses}) / sum({labels} != {number(ignore)})", f"sum({losses})"][how]


def _product(y: Operand, a: Operand, b: Operand, transposed: str = "") -> str:
    _require(y.dtype.is_floating_point, "it multiplies integers")
    if y.type == "f32" and y.tensor.is_cuda and torch.backends.cuda.matmul.allow_tf32:
        return f'dot({a}, {b}{transposed}, precision="tf32")'
    return f"{a.exact} @ {b.exact}{transposed}"


def _biased(product: str, bias: str | None) -> str:
    return f"{product} + {bias}" if bias else product


def _linear(y: Operand, x: Operand, w: Operand, bias: Operand | None) -> str:
    return _biased(_product(y, x, w, ".T" if w.tensor.ndim == 2 else ""), bias.name if bias else None)


def _addmm(y: Operand, bias: Operand, a: Operand, b: Operand, beta: float, alpha: float) -> str:
    product = _product(y, a, b) + ("" if alpha == 1 else f" * {number(alpha)}")
    return _biased(product, None if beta == 0 else bias.name + ("" if beta == 1 else f" * {number(beta)}"))


def _per_axis(option: Sequence[int], axes: int) -> str:
    return listed(int(each) for each in (list(option) * axes)[:axes])


def _convolution(y: Operand, x: Operand, w: Operand, bias: Operand | None, *options: Any) -> str:
    _require(y.dtype.is_floating_point, "it multiplies integers")
    stride, padding, dilation, transposed, extra, groups = options
    lists = [stride, padding, extra, dilation] if transposed else [stride, padding, dilation]
    rest = ", ".join(_per_axis(each, w.tensor.ndim - 2) for each in lists)
    product = f"conv{'_transpose' if transposed else ''}({x.exact}, {w.exact}, {rest}, {number(groups)})"
    return _biased(product, f"{bias}[:{', None' * (w.tensor.ndim - 2)}]" if bias else None)


def _pool(name: str, x: str, size: Any, stride: Any, padding: Any, plain: bool) -> str:
    _require(plain, "it has `dilation`, `ceil_mode`, `divisor_override` or `count_include_pad=False`")
    return f"{name}({x}, {', '.join(_per_axis(each, 2) for each in (size, stride or size, padding))})"


def _divide(y: Operand, a: Any, b: Any, rounding: str | None = "floor") -> str:
    _require(not rounding or (rounding == "floor" and not y.dtype.is_floating_point), "it rounds a quotient")
    return _arithmetic("{} // {}" if rounding else "{} / {}")(y, a, b)


def _power(y: Operand, a: Any, b: Any) -> str:
    _require(y.dtype.is_floating_point, "it is a power of integers")
    return _arithmetic("{} ** {}")(y, a, b)


def _elu(y: Operand, x: Operand, alpha: float, scale: float, input_scale: float) -> str:
    _require(scale == input_scale == 1, "it is scaled")
    return f"elu({x}, {number(alpha)})"


def _logsumexp(y: Operand, x: Operand, axes: Sequence[int], keep: bool) -> str:
    _require(len(axes) == 1, "it reduces several axes")
    return _reduction("logsumexp", _summed)(y, x, axes[0], keep)


def _by_overload(rules: dict[str, Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    """A key lists names, each of which is an operation's default overload unless it gives others."""
    found: dict[Any, Callable[..., Any]] = {}
    for names, rule in rules.items():
        for name, _, overloads in (each.partition(".") for each in names.split()):
            packet = getattr(torch.ops.aten, name)
            found |= {getattr(packet, overload or "default"): rule for overload in overloads.split(",")}
    return found


# These give their first operand's elements, in its type.
MOVES = _by_overload(
    {
        "alias clone": lambda y, x, *_: x.name,
        "detach": lambda y, x: f"detach({x})",
        "view _unsafe_view unsqueeze squeeze.,dim,dims": _reshape,
        "permute": _permute,
        "t transpose.int": _transpose,
        "expand": lambda y, x, *_: x.name if x.shape == y.shape else f"broadcast_to({x}, {y.shape})",
        "slice.Tensor": _slice,
        "select.int": _select,
        "flip": lambda y, x, axes: f"flip({x}, {listed(axes)})" if axes and x.tensor.ndim else x.name,
        "roll": _roll,
        "tril": lambda y, x, k: f"tril({x}, {number(k)})",
        "triu": lambda y, x, k: f"triu({x}, {number(k)})",
        "constant_pad_nd": _pad,
        "index.Tensor": _index,
        "index_select": lambda y, x, axis, i: _along(x, axis, i.name if i.tensor.ndim else f"{i}[None]"),
        "gather": _gather,
        "embedding": _embedding,
    }
)

CONSTANTS = _by_overload(
    {
        "full": lambda y, shape, value, *_: f"full({y.shape}, {exactly(value, y.dtype)}, {y.type})",
        "arange": lambda y, *_: _arange(y, 0, 1),
        "arange.start": lambda y, start, *_: _arange(y, start, 1),
        "arange.start_step": lambda y, start, end, step, *_: _arange(y, start, step),
    }
)

CASTS = _by_overload({"_to_copy": _cast, "cat": _concat})

_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BITS = {"and": "&", "or": "|", "xor": "^"}

# Each takes about one instruction for an element, and has a finite slope.
SIMPLE = _by_overload(
    {
        "add.Tensor,Scalar": _scaled("{} + {}"),
        "sub.Tensor,Scalar": _scaled("{} - {}"),
        "rsub.Tensor,Scalar": lambda y, a, b, alpha: _scaled("{} - {}")(y, b, a, alpha),
        "mul.Tensor,Scalar": _arithmetic("{} * {}"),
        "neg": _arithmetic("-{}"),
        "where.self": _where,
        "masked_fill.Scalar,Tensor": lambda y, x, mask, value: _where(y, mask, value, x),
        "maximum": _choice("maximum({}, {})"),
        "minimum": _choice("minimum({}, {})"),
        "clamp": _choice("clamp({}, {}, {})"),
        "clamp_min": _choice("clamp({}, {})"),
        "clamp_max": _choice("clamp({}, None, {})"),
        "bitwise_not logical_not": _bitwise("~{}"),
        **{name: _arithmetic(f"{name}({{}})") for name in ("abs", "relu")},
        **{f"{name}.Tensor,Scalar": _comparison(sign) for name, sign in _SIGNS.items()},
        **{
            f"bitwise_{name}.Tensor,Scalar logical_{name}": _bitwise(f"{{}} {sign} {{}}")
            for name, sign in _BITS.items()
        },
    }
)

PRODUCTS = _by_overload(
    {"matmul mm bmm": _product, "linear": _linear, "addmm baddbmm": _addmm, "convolution": _convolution}
)

_FUNCTIONS = "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan atan sinh cosh tanh erf sigmoid silu"

_OTHERS = _by_overload(
    {
        **{name: _arithmetic(f"{name}({{}})") for name in _FUNCTIONS.split()},
        **{name: _rounding(name) for name in ("floor", "ceil", "round", "trunc")},
        **{name: lambda y, x, name=name: f"{name}({x.exact})" for name in ("isnan", "isinf")},
        "div.Tensor,Scalar": _arithmetic("{} / {}"),
        "div.Tensor_mode,Scalar_mode floor_divide": _divide,
        "remainder.Tensor,Scalar": lambda y, a, b: _narrowed(y, _bitwise("{} % {}")(y, a, b)),
        "reciprocal": _arithmetic("1 / {}"),
        "pow.Tensor_Scalar,Tensor_Tensor,Scalar": _power,
        "gelu": lambda y, x, how: f"gelu({x}, {number(how == 'tanh')})",
        "leaky_relu": _arithmetic("leaky_relu({}, {})"),
        "softplus": _arithmetic("where({0} * {1} > {2}, {0}, softplus({0} * {1}) / {1})"),
        "elu": _elu,
        "logsumexp": _logsumexp,
        "log_sigmoid": _arithmetic("logsigmoid({})"),
        "hardtanh": _choice("where(({0} > {1}) & ({0} < {2}), {0}, detach(clamp({0}, {1}, {2})))"),
        **{name: lambda y, x, _, name=name: _reduction(name, _summed)(y, x) for name in ("sum", "mean")},
        "sum.dim_IntList": _reduction("sum", _summed),
        "mean.dim": _reduction("mean", _summed),
        "amax max": _reduction("max"),
        "amin min": _reduction("min"),
        **{name: _reduction(name) for name in ("argmax", "argmin")},
        **{f"{name}.,dim,dims": _reduction(name, lambda y, x: exactly(x, torch.bool)) for name in ("any", "all")},
        **{f"{name}.correction": _spread(name) for name in ("var", "std")},
        "cumsum": _rows("cumsum"),
        "_softmax": _rows("softmax"),
        "_log_softmax": _rows("log_softmax"),
        "layer_norm": lambda y, x, shape, w, b, eps, _: _norm("layer_norm", y, x, shape, eps, w, b),
        "rms_norm": lambda y, x, shape, w, eps: _norm("rms_norm", y, x, shape, eps, w),
        "cross_entropy_loss": _cross_entropy,
        "max_pool2d": lambda y, x, size, stride, padding, dilation, ceil: _pool(
            "max_pool", x.exact, size, stride, padding, set(dilation) == {1} and not ceil
        ),
        "avg_pool2d": lambda y, x, size, stride, padding, ceil, counts_padding, divisor: _pool(
            "avg_pool", x.name, size, stride, padding, not (ceil or divisor) and (counts_padding or not any(padding))
        ),
    }
)

_library = torch.library.Library("tile", "FRAGMENT")
_library.define("dropout(Tensor x, float p, Tensor seed) -> Tensor")
_library.impl("dropout", lambda x, p, seed: torch.dropout(x, p, True), "CompositeImplicitAutograd")
_OTHERS[torch.ops.tile.dropout.default] = lambda y, x, p, seed: f"dropout({x}, {number(p)}, {seed})"

# Each of these becomes `full`, which needs no tensor to be like. They give its value.
FILLS = _by_overload(
    {
        "zeros zeros_like new_zeros zero": lambda *_: 0,
        "ones ones_like new_ones": lambda *_: 1,
        "full_like fill.Scalar": lambda like, value, *_: value,
        "new_full": lambda like, shape, value, *_: value,
        "scalar_tensor": lambda value, *_: value,
    }
)

RULES = MOVES | CONSTANTS | CASTS | SIMPLE | PRODUCTS | _OTHERS
