//===- DebugOps.td - Looking into a running program -----------------------===//
include "dialects/tile/TileBase.td"

def Tile_PrintOp : Tile_Op<"print"> {
  let summary = "Prints a piece of text, once for the program and in one piece";
  let description = [{
    `format` is C's, with no directives but `%%`, and one of `%lld`, `%llu` and `%.Ng` for each of
    at most 32 `values`. A user's own `%` is doubled.
  }];
  let arguments = (ins StrAttr:$format, Variadic<AnyTypeOf<[I64, F64]>>:$values);
  let assemblyFormat = "$format (`,` $values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

def Tile_AssertOp : Tile_Op<"assert"> {
  let summary = "Fails the launch with `message` unless `condition` holds everywhere";
  let arguments = (ins Tile_Mask:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}
