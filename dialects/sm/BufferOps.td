//===- BufferOps.td - Shared memory ---------------------------------------===//
include "dialects/sm/SmBase.td"

def Sm_AllocOp : Sm_Op<"alloc"> {
  let summary = "A buffer that lives until its last use";
  let arguments = (ins OptionalAttr<I64Attr>:$offset);
  let results = (outs Res<Sm_BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` qualified(type($result))";
}

def Sm_WriteOp : Sm_Op<"write"> {
  let summary = "Fills a buffer with a tile, and any room beyond the tile with zeros";
  let description = [{
    Only the first copy of each element is written. A scalar takes one place. With `corner`, the
    buffer is plain, and takes just the part of the tile that starts there and fits.
  }];
  let arguments = (ins Tile_Value:$source, Arg<Sm_BufferType, "", [MemWrite]>:$buffer,
                       OptionalAttr<DenseI64ArrayAttr>:$corner);
  let assemblyFormat = [{
    operands (`from` $corner^)? attr-dict `:` type($source) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Sm_ReadOp : Sm_Op<"read"> {
  let summary = "Takes a tile from a buffer";
  let description = [{
    With `reshape`, the buffer is plain, and the tile takes its elements in row-major order.
  }];
  let arguments = (ins Arg<Sm_BufferType, "", [MemRead]>:$buffer, UnitAttr:$reshape);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $buffer (`reshape` $reshape^)? attr-dict `:` qualified(type($buffer)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Sm_GatherOp : Sm_Op<"gather"> {
  let summary = "`tile.gather` from a plain buffer";
  let arguments = (ins Arg<Sm_BufferType, "", [MemRead]>:$buffer, Variadic<Tile_Index>:$indices);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $buffer `[` $indices `]` attr-dict `:` qualified(type($buffer)) `[` type($indices) `]`
    `->` type($result)
  }];
  let hasVerifier = 1;
}

def Sm_BarrierOp : Sm_Op<"barrier"> {
  let summary = "Waits for every warp that holds tiles";
  let description = [{
    With `proxy`, each thread first makes its writes to shared memory visible to `wgmma`.
  }];
  let arguments = (ins UnitAttr:$proxy);
  let assemblyFormat = "(`proxy` $proxy^)? attr-dict";
}
