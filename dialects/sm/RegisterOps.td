//===- RegisterOps.td - Products, and moving tiles between threads --------===//
include "dialects/sm/SmBase.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Sm_ConvertOp : Sm_Op<"convert", [Pure, SameOperandsAndResultShape,
                                     SameOperandsAndResultElementType]> {
  let summary = "The same tile in another layout";
  let description = [{ After `sm-lower-exchanges`, it only renames and shuffles registers. }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

class Sm_F8Op<string mnemonic, Type from, Type to> :
    Sm_Op<mnemonic, [Pure, Elementwise]> {
  let arguments = (ins AnyTypeOf<[from, Tile_TileOf<[from]>]>:$source, StrAttr:$format);
  let results = (outs AnyTypeOf<[to, Tile_TileOf<[to]>]>:$result);
  let assemblyFormat = "$source `as` $format attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Sm_WidenF8Op : Sm_F8Op<"widen_f8", I8, F16> {
  let summary = "The value of each byte, as an `e4m3` or an `e5m2`";
}

def Sm_NarrowF8Op : Sm_F8Op<"narrow_f8", F32, I8> {
  let summary = "The byte of the nearest `e4m3` or `e5m2` that is finite, or of NaN";
}

def Sm_SkewOp : Sm_Op<"skew", [Pure]> {
  let summary = "The step back from an element to the start of its line of memory";
  let description = [{
    It is 0 or negative, and is 0 if it would be more than `room` elements. An access whose window
    starts there is likely to move in vectors.
  }];
  let arguments = (ins Tile_ViewType:$view, Variadic<I64>:$indices, I64:$room);
  let results = (outs I64:$result);
  let assemblyFormat = "$view `[` $indices `]` `room` $room attr-dict `:` qualified(type($view))";
  let hasVerifier = 1;
}

def Sm_PartialReduceOp : Sm_Op<"partial_reduce", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Reduces within each thread or each warp";
  let description = [{
    Along `axis` it leaves an element for each warp there, and for each lane that the result's
    layout still has there.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, Tile_Tile:$source, I32Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$kind $source `along` $axis attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

// The tile with an element for each span has the other's layout, less the digits within a span,
// none of which is a warp's.
class Sm_SpanOp<string mnemonic, dag more = (ins)> :
    Sm_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = !con((ins Tile_Tile:$source, I32Attr:$axis, I64Attr:$span), more);
  let results = (outs Tile_Tile:$result);
  let hasVerifier = 1;
}

def Sm_PickOp : Sm_SpanOp<"pick", (ins I64Attr:$place)> {
  let summary = "Keeps the element at `place` in each `span` of elements along `axis`";
  let assemblyFormat = [{
    $source `at` $place `of` $span `along` $axis attr-dict `:` type($source) `->` type($result)
  }];
}

def Sm_RepeatOp : Sm_SpanOp<"repeat"> {
  let summary = "Makes each element a `span` of them along `axis`";
  let assemblyFormat = "$source `by` $span `along` $axis attr-dict `:` type($source) `->` type($result)";
}

def Sm_PanelOp : Sm_Op<"panel", [Pure]> {
  let summary = "The part of a tile from `column` of its last axis on, in the registers that hold it";
  let arguments = (ins Tile_Tile:$source, I64Attr:$column);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source `from` $column attr-dict `:` type($source) `->` type($result)";
}

class Sm_ProductOp<string mnemonic, list<Trait> traits = []> :
    Sm_Op<mnemonic, traits # [AllTypesMatch<["acc", "result"]>]> {
  let results = (outs Tile_Tile:$result);
}

// The buffers are padded to the extents that the accumulator's layout covers, and with zeros to a
// multiple of 32 bytes along the contracted axis, which must be the contiguous one unless elements
// have 16 bits. A transposed operand's has its last two axes swapped. `format` is `tile.dot`'s.
class Sm_TensorCoreOp<string mnemonic, dag more = (ins)> : Sm_ProductOp<mnemonic> {
  let arguments = !con((ins AnyTypeOf<[Sm_BufferType, Tile_Tile]>:$lhs, Sm_BufferType:$rhs,
                            Tile_Tile:$acc, UnitAttr:$lhsTransposed, UnitAttr:$rhsTransposed,
                            OptionalAttr<StrAttr>:$format), more);
  let assemblyFormat = [{
    $lhs (`transposed` $lhsTransposed^)? `,` $rhs (`transposed` $rhsTransposed^)? `,` $acc
    (`as` $format^)? attr-dict `:` type($lhs) `,` qualified(type($rhs)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Sm_MmaOp : Sm_TensorCoreOp<"mma", (ins UnitAttr:$wholeRows)> {
  let summary = "`acc + lhs @ rhs` by `mma.sync`, with any batch axes; see Fragments.h";
}

def Sm_WgmmaOp : Sm_TensorCoreOp<"wgmma", (ins UnitAttr:$promotes)> {
  let summary = "Starts `acc + lhs @ rhs` by `wgmma`; see WgmmaPlan.h";
  let description = [{
    Until an `sm.wait` completes it, the result may only be the accumulator of another `sm.wgmma`,
    and the buffers must not change. `promotes` is `tile.dot`'s.
  }];
}

def Sm_WaitOp : Sm_Op<"wait", [SameOperandsAndResultType]> {
  let summary = "Completes all but the newest `pending` products, and passes a tile through";
  let arguments = (ins Tile_Tile:$source, I32Attr:$pending);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source `pending` $pending attr-dict `:` type($result)";
}

def Sm_PinOp : Sm_Op<"pin", [SameOperandsAndResultType]> {
  let summary = "Passes a tile through, so that LLVM can move none of its uses above this point";
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Sm_FmaProductOp : Sm_ProductOp<"fma_product", [MemoryEffects<[MemRead]>]> {
  let summary = "`tile.dot` of two buffers, by ordinary arithmetic, in any layout";
  let arguments = (ins Sm_BufferType:$lhs, Sm_BufferType:$rhs, Tile_Tile:$acc);
  let assemblyFormat = [{
    operands attr-dict `:` qualified(type($lhs)) `,` qualified(type($rhs)) `->` type($result)
  }];
  let hasVerifier = 1;
}
