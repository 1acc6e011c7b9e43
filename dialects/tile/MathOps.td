//===- MathOps.td - Products and reductions -------------------------------===//
include "dialects/tile/TileBase.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["acc", "result"]>,
                                 AllElementTypesMatch<["lhs", "rhs"]>]> {
  let summary = "Multiplies two tiles and adds an accumulator";
  let description = [{
    Yields `acc + lhs @ rhs` for an MxK `lhs`, a KxN `rhs` and an MxN `acc`, all with the same
    leading batch axes. The operands are widened to the accumulator's element type, integers by
    their sign. The order of summation is unspecified.

    A `format` says how tensor cores may read the operands. "tf32" lets them drop the low 13 bits
    of each f32, and "fast" lets them sum 8-bit floats in fewer bits than an f32's. "e4m3" and
    "e5m2" are for the bytes that `tile-expand-f8` makes of those. With `promotes`, such a sum is
    added to the accumulator in full precision after at most 128 terms.
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Tile_Tile:$acc,
                       OptionalAttr<StrAttr>:$format, UnitAttr:$promotes);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    operands (`as` $format^)? attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Combines the elements along one axis, in any order, and drops the axis";
  let description = [{
    A tile of one axis gives a scalar. `kind` is one of `addf`, `mulf`, `maximumf`, `minimumf`,
    `addi`, `muli`, `maxs`, `mins`, `maxu`, `minu`, `andi` and `ori`.

    With `ties`, the result is compared with the source for equality, so both must see the same bits.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, Tile_Tile:$source, I32Attr:$axis, UnitAttr:$ties);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$kind $source `along` $axis attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}
