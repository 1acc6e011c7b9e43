//===- DerivedOps.td - Ops that passes make, and the frontend never does --===//
include "dialects/tile/TileBase.td"

def Tile_BelowOp : Tile_Op<"below", [Pure]> {
  let summary = "An affine mask";
  let description = [{
    An element is true where the sum of its coordinates, each times its axis's slope, is less than
    `bound`. A causal mask has the slopes `[-1, 1]`. No such sum reaches 2^30 in magnitude.
  }];
  let arguments = (ins I64:$bound, DenseI64ArrayAttr:$slopes);
  let results = (outs StaticShapeTensorOf<[I1]>:$result);
  let assemblyFormat = "$bound `slopes` $slopes attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_ScaledExpOp : Tile_Op<"scaled_exp", [Pure, Elementwise,
                                              AllTypesMatch<["source", "shift", "result"]>]> {
  let summary = "`exp(source * scale - shift)`, for a `shift` that many elements share";
  let description = [{
    Every scaled exponential takes this one form, which costs one `fma` and one `exp2` for each
    element. It exposes the rounding of `shift * log2(e)`, so where `shift` is large a rare branch
    subtracts first. `scale` lies between 2^-30 and 2^30. With `divides`, it is a constant, and the
    form is `source / scale`. With `binary`, the base is 2.
  }];
  let arguments = (ins StaticShapeTensorOf<[F32]>:$source, StaticShapeTensorOf<[F32]>:$shift,
                       F32:$scale, UnitAttr:$divides, UnitAttr:$binary);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = "$source `*` $scale `,` $shift attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_RescaleOp : Tile_Op<"rescale", [Pure, Elementwise,
                                         AllTypesMatch<["source", "factor", "result"]>]> {
  let summary = "`source * factor`, for a `factor` that many elements share";
  let description = [{
    It is nearly always 1, and a thread whose factors all are skips the work. With `clears`, a
    factor of 0 gives 0 even where `source` is not finite.
  }];
  let arguments = (ins StaticShapeTensorOf<[F32]>:$source, StaticShapeTensorOf<[F32]>:$factor,
                       UnitAttr:$clears);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = "$source `,` $factor attr-dict `:` type($result)";
}

class Tile_BlockOp<string mnemonic> : Tile_Op<mnemonic, [Pure]> {
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_BlockIdOp : Tile_BlockOp<"block_id"> {
  let summary = "The position of this thread block in the one row of them that is launched";
}

def Tile_NumBlocksOp : Tile_BlockOp<"num_blocks"> {
  let summary = "How many thread blocks share the programs out";
}
