//===- MemoryOps.td - Reading and writing tensors -------------------------===//
include "dialects/tile/TileBase.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"

def Tile_ViewOp : Tile_Op<"view", [Pure]> {
  let summary = "Gives a tensor argument its element type and extents";
  let description = [{
    Each tensor argument has one, in the kernel's entry block. A `bool` tensor has `i8` elements.
  }];
  let arguments = (ins Tile_PointerType:$pointer, Variadic<I64>:$extents);
  let results = (outs Tile_ViewType:$result);
  let assemblyFormat = "$pointer `[` $extents `]` attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [MemoryEffects<[MemRead]>, AttrSizedOperandSegments]> {
  let summary = "Reads a scalar or a tile from a tensor";
  let description = [{
    There is one index for each axis of the tensor: a scalar, or a tile of the result's shape.
    Where `window[k]` is not -1, each element adds its own coordinate along that axis of the
    result to index `k`, which is then a scalar. The frontend leaves `window` out.

    An element that is outside the tensor, or whose `mask` is false, is `other`, or else zero.
    Both have the result's shape.
  }];
  let arguments = (ins Tile_ViewType:$view, Variadic<Tile_Index>:$indices,
                       Optional<Tile_Mask>:$mask, Optional<Tile_Value>:$other,
                       OptionalAttr<DenseI32ArrayAttr>:$window);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $view `[` $indices `]` (`window` $window^)? (`mask` $mask^)? (`other` $other^)? attr-dict
    `:` qualified(type($view)) (`[` type($indices)^ `]`)? (`mask` type($mask)^)?
    (`other` type($other)^)? `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [MemoryEffects<[MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Writes a scalar or a tile to a tensor";
  let description = [{
    Indices are as in `tile.load`. An element that is outside the tensor, or whose `mask` is
    false, is dropped.
  }];
  let arguments = (ins Tile_Value:$value, Tile_ViewType:$view, Variadic<Tile_Index>:$indices,
                       Optional<Tile_Mask>:$mask, OptionalAttr<DenseI32ArrayAttr>:$window);
  let assemblyFormat = [{
    $value `,` $view `[` $indices `]` (`window` $window^)? (`mask` $mask^)? attr-dict
    `:` type($value) `,` qualified(type($view)) (`[` type($indices)^ `]`)? (`mask` type($mask)^)?
  }];
  let hasVerifier = 1;
}

def Tile_AtomicOp : Tile_Op<"atomic", [MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments,
                                       AllTypesMatch<["value", "result"]>]> {
  let summary = "Updates each element atomically, once, and yields the old values";
  let description = [{
    Indices are as in `tile.load`. An element that is outside the tensor, or whose `mask` is false,
    is left alone and yields zero. Elements have 16, 32 or 64 bits.

    `kind` is one of `addf`, `maximumf`, `minimumf`, `addi`, `maxs`, `mins`, `maxu`, `minu`, `andi`,
    `ori`, `xori` and `assign`. With `expected`, it is `assign`, and takes place only where the old
    value has the same bits. `release` orders all that the program did before it, and `acquire` all
    that it does after.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, Tile_Value:$value, Tile_ViewType:$view,
                       Variadic<Tile_Index>:$indices, Optional<Tile_Mask>:$mask,
                       Optional<Tile_Value>:$expected, UnitAttr:$acquire, UnitAttr:$release,
                       OptionalAttr<DenseI32ArrayAttr>:$window);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $kind (`acquire` $acquire^)? (`release` $release^)? $value `,` $view `[` $indices `]`
    (`window` $window^)? (`mask` $mask^)? (`expected` $expected^)? attr-dict
    `:` type($value) `,` qualified(type($view)) (`[` type($indices)^ `]`)? (`mask` type($mask)^)?
    (`expected` type($expected)^)?
  }];
  let hasVerifier = 1;
}
