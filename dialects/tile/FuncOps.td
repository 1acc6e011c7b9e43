//===- FuncOps.td - Ops that only a `func` has ----------------------------===//
include "dialects/tile/TileBase.td"

def Tile_LaunchOp : Tile_Op<"launch", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Runs a kernel to its end";
  let description = [{ `index` counts the func's launches, which say what the kernel is given. }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$index);
  let assemblyFormat = "$index attr-dict";
}

def Tile_ScanOp : Tile_Op<"scan", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Combines each element with all those before it along one axis";
  let description = [{
    The sources have one shape, and the results have their types. `combine` is associative. It
    takes a scalar of each source for the earlier elements and then one of each for the later ones,
    and holds only constants and elementwise ops. With `reverse`, the last element is the earliest.
  }];
  let arguments = (ins Variadic<Tile_Tile>:$sources, I32Attr:$axis, UnitAttr:$reverse);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$combine);
  let assemblyFormat = [{
    $sources `along` $axis (`reverse` $reverse^)? attr-dict `:` type($sources) `->` type($results)
    $combine
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, HasParent<"ScanOp">]> {
  let summary = "Ends a scan's `combine` with one scalar for each source";
  let arguments = (ins Variadic<Tile_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
