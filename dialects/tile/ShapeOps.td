//===- ShapeOps.td - Making tiles and rearranging them --------------------===//
include "dialects/tile/TileBase.td"

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "A tile that holds each element's coordinate along one axis";
  let arguments = (ins I32Attr:$axis);
  let results = (outs Tile_TileOf<[I32, I64]>:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_SplatOp : Tile_Op<"splat", [Pure, TypesMatchWith<"the source is one element", "result",
    "source", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tile that repeats one scalar";
  let description = [{ It is the only form of a constant tile: `arith.constant` makes scalars. }];
  let arguments = (ins Tile_Scalar:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

class Tile_ShapeOp<string mnemonic> : Tile_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Tile_BroadcastOp : Tile_ShapeOp<"broadcast"> {
  let summary = "Repeats a tile along its axes of extent 1, keeping its rank";
  let description = [{
    An axis also changes its extent's name, where the launcher checks that the two are equal.
  }];
}

def Tile_ReshapeOp : Tile_ShapeOp<"reshape"> {
  let summary = "The same elements in row-major order, in another shape";
  let description = [{ One that only adds or drops axes of extent 1 costs nothing. }];
}

def Tile_PermuteOp : Tile_ShapeOp<"permute"> {
  let summary = "Reorders axes: axis `i` of the result is axis `order[i]` of the source";
  let arguments = (ins Tile_Tile:$source, DenseI32ArrayAttr:$order);
  let assemblyFormat = "$source $order attr-dict `:` type($source) `->` type($result)";
}

def Tile_GatherOp : Tile_Op<"gather", [Pure]> {
  let summary = "Picks elements out of a tile";
  let description = [{
    There is one index for each axis of `source`: a scalar, or a tile of the result's shape. An
    element whose index is outside `source` is zero. The result may be a scalar.
  }];
  let arguments = (ins Tile_Tile:$source, Variadic<Tile_Index>:$indices);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` type($source) `[` type($indices) `]` `->` type($result)
  }];
  let hasVerifier = 1;
}
