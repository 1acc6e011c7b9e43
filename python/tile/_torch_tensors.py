"""What lies behind PyTorch's tensors. Torch.cpp brings here the calls that may be traced, or may lack memory."""

import torch
from torch._C import _functorch

from ._errors import ArgumentError

_USE_AN_OPERATOR = "call `tile.torch_op(entry)` instead"


@torch._disable_dynamo
def refuse_if_traced(entry: str) -> None:
    """A trace would hold the allocation of the outputs, and not the launch."""
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    modes = torch._C._TorchDispatchModeKey
    if torch._C._is_tracing() or get_proxy_mode() or torch._C._get_dispatch_mode(modes.FUNCTIONAL):
        raise ArgumentError(f"PyTorch cannot trace a plain call of `{entry}`; {_USE_AN_OPERATOR}")
    if torch._C._get_dispatch_mode(modes.FAKE):
        raise ArgumentError(f"a plain call of `{entry}` cannot run with fake tensors; {_USE_AN_OPERATOR}")
    # These wrap even a new tensor. `vmap` wraps only what it maps.
    if any(each.key() != _functorch.TransformType.Vmap for each in _functorch.get_interpreter_stack() or []):
        remedy = f"{_USE_AN_OPERATOR}, and take gradients with `torch.autograd.grad`"
        raise ArgumentError(f"`torch.func` cannot transform a plain call of `{entry}`; {remedy}")


def _complaint(tensor: torch.Tensor) -> str | None:
    if tensor.is_nested:
        return "is nested; pass its `values()`, or pad it"
    if tensor.layout != torch.strided:
        return f"has the layout `{tensor.layout}`; pass its `to_dense()`"
    if tensor.is_quantized:
        return "is quantized; pass its `dequantize()`, or its `int_repr()`"
    if _functorch.is_functorch_wrapped_tensor(tensor):
        return f"belongs to a transform of `torch.func`; {_USE_AN_OPERATOR}"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"is a `{type(tensor).__name__}`, which computes its own values; unwrap it, or {_USE_AN_OPERATOR}"
    if tensor.is_meta:
        return f"is a meta tensor, which has no data; for the outputs' shapes, {_USE_AN_OPERATOR}"
    return None


def _span(tensor: torch.Tensor) -> int:
    """In bytes."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size() if tensor.numel() else 0


def _is_stored(tensor: torch.Tensor) -> bool:
    """PyTorch crashes on a view past the end of its storage, so that is left for Call.cpp to refuse."""
    return tensor.storage_offset() * tensor.element_size() + _span(tensor) <= tensor.untyped_storage().nbytes()


@torch._disable_dynamo
def admit(name: str, tensor: torch.Tensor, written: bool) -> torch.Tensor:
    """`tensor`, or a copy of it, whose memory holds its values."""
    if complaint := _complaint(tensor):
        raise ArgumentError(f"argument `{name}` {complaint}")
    if not (tensor._is_zerotensor() or (tensor.is_neg() and _is_stored(tensor))):
        return tensor
    if written:
        kind = "lazily negated view" if tensor.is_neg() else "tensor of zeros without memory"
        raise ArgumentError(f"argument `{name}` is written, but is a {kind}; pass its `clone()`")
    return tensor.clone()


def may_overlap(a: torch.Tensor | None, b: torch.Tensor | None) -> bool:
    """Whether their bytes interleave or meet, and `a` can be copied. Two storages may share memory."""
    if a is None or b is None or not (torch._C._has_storage(a) and torch._C._has_storage(b)):
        return False
    first, second = sorted((a, b), key=torch.Tensor.data_ptr)
    return second.data_ptr() - first.data_ptr() < _span(first) and _is_stored(a)
