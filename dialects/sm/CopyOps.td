//===- CopyOps.td - Between tensors and shared memory ---------------------===//
include "dialects/sm/SmBase.td"

def Sm_CopyOp : Sm_Op<"copy", [AttrSizedOperandSegments]> {
  let summary = "Fills a buffer, or the next one of a channel, with elements of a tensor";
  let description = [{
    `window` is as in `tile.load`. What lies outside the tensor or beyond `shape` becomes zero.

    An index `map` makes it more than a window. Given an element's coordinates, the map yields its
    index on each of the tensor's axes that the copy `gathers`. If the copy is masked, it then
    yields how many elements pass the mask, from that one on along the contiguous axis. The tile is
    cut into parts of the shape `box`, each of which is a window, so only their corners need the
    map. Rows `table[i // 16], i % 16` of a paged cache come in boxes of 16 rows.

    Rows that are a reshape of several axes of a window, such as a convolution's pixels, are boxes too.
    TMA then takes the tensor's axes `stacks`, innermost first, with the extents `heights`, as one box.

    If the mask `cuts`, it may end inside a box. It then passes everything where `uncut` is true.

    The engine is chosen afterwards, by `sm-form-channels`:

    | Engine | Who | How |
    | --- | --- | --- |
    | `threads` | the warps that hold tiles | into a buffer, at once |
    | `tma` | the producer | box by box, once the channel has an empty buffer |
    | `movers` | the producer's other warps | by `cp.async`; where `uncut` is true, by TMA |
    | `pipeline` | the warps that hold tiles | by `cp.async`; `sm.await_copies` and barriers keep the order |
  }];
  let arguments = (ins Arg<Tile_ViewType, "", [MemRead]>:$view, Variadic<I64>:$indices,
                       Arg<Sm_Place, "", [MemWrite]>:$target, Optional<I1>:$uncut,
                       DenseI32ArrayAttr:$window, DenseI64ArrayAttr:$shape,
                       DefaultValuedAttr<Sm_Engine, "Engine::Threads">:$engine,
                       OptionalAttr<DenseI64ArrayAttr>:$box,
                       OptionalAttr<DenseI32ArrayAttr>:$gathers, UnitAttr:$cuts,
                       OptionalAttr<DenseI32ArrayAttr>:$stacks, OptionalAttr<DenseI64ArrayAttr>:$heights);
  let regions = (region MaxSizedRegion<1>:$map);
  let assemblyFormat = [{
    $view `[` $indices `]` `window` $window `shape` $shape `into` $target (`by` $engine^)?
    (`box` $box^)? (`gathers` $gathers^)? (`stacks` $stacks^ `heights` $heights)? (`cuts` $cuts^)?
    (`uncut` $uncut^)? (`map` $map^)? attr-dict `:` qualified(type($view)) `,` qualified(type($target))
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$view, "::mlir::ValueRange":$indices,
                                 "::mlir::Value":$target, "::llvm::ArrayRef<int32_t>":$window,
                                 "::llvm::ArrayRef<int64_t>":$shape), [{
    build($_builder, $_state, view, indices, target, /*uncut=*/nullptr, window, shape,
          Engine::Threads, /*box=*/nullptr, /*gathers=*/nullptr, /*cuts=*/false, /*stacks=*/nullptr,
          /*heights=*/nullptr);
  }]>];
  let extraClassDeclaration = [{
    BufferType getBufferType() { return bufferIn(getTarget().getType()); }
    bool isMapped() { return !getMap().empty(); }
    bool isMasked();
    ::llvm::ArrayRef<int64_t> getBoxShape() { return getBox().value_or(getShape()); }
    /// The rows of one box of TMA.
    int64_t getBoxRows();
    ::llvm::ArrayRef<int32_t> getGatheredAxes() {
      return getGathers().value_or(::llvm::ArrayRef<int32_t>());
    }
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Sm_PrefetchOp : Sm_Op<"prefetch"> {
  let summary = "The producer has TMA bring a window into L2, where a later load will find it";
  let arguments = (ins Tile_ViewType:$view, Variadic<I64>:$indices, DenseI32ArrayAttr:$window,
                       DenseI64ArrayAttr:$shape);
  let assemblyFormat = [{
    $view `[` $indices `]` `window` $window `shape` $shape attr-dict
    `:` qualified(type($view))
  }];
}

def Sm_TransformOp : Sm_Op<"transform"> {
  let summary = "Fills a buffer, or the next one of a channel, with a function of each element of another";
  let description = [{
    It is the conversion of a copy, and needs no layout. The movers fill a channel, and the warps
    that hold tiles fill a buffer.
  }];
  let arguments = (ins Arg<Sm_BufferType, "", [MemRead]>:$source,
                       Arg<Sm_Place, "", [MemWrite]>:$target);
  let regions = (region SizedRegion<1>:$function);
  let assemblyFormat = [{
    $source `into` $target $function attr-dict `:` qualified(type($source)) `,` qualified(type($target))
  }];
  let hasRegionVerifier = 1;
}

def Sm_YieldOp : Sm_Op<"yield", [Pure, Terminator, ParentOneOf<["CopyOp", "TransformOp"]>]> {
  let summary = "Ends an index map or a function of an element";
  let arguments = (ins Variadic<Tile_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Sm_StoreStagingOp : Sm_Op<"store_staging"> {
  let summary = "For each warp, `slots` buffers from which TMA stores drain";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$slots, OptionalAttr<I64Attr>:$offset);
  let results = (outs Sm_ChannelType:$result);
  let assemblyFormat = "`slots` $slots (`at` $offset^)? attr-dict `:` qualified(type($result))";
}

def Sm_SendOp : Sm_Op<"send"> {
  let summary = "Stores a tile in an accumulator's layout to a window, through staging and TMA";
  let description = [{
    Each warp sends its own rows, a buffer at a time, so no warp waits for another. The tensor is
    written some time before the kernel ends, and no other op may touch the same elements. If it
    `adds`, each element is added atomically instead, and others may add to it too.
    If it is `paced`, it only fills the staging, and leaves the stores to `sm.trickle`, the next send
    or `sm.drain`. If it comes `after` some slabs of the same epilogue, it takes the staging's slots in turn with them.
  }];
  let arguments = (ins Tile_Tile:$value, Sm_ChannelType:$staging, Tile_ViewType:$view,
                       Variadic<I64>:$indices, DenseI32ArrayAttr:$window, UnitAttr:$adds, UnitAttr:$paced,
                       OptionalAttr<I64Attr>:$after);
  let assemblyFormat = [{
    (`paced` $paced^)? (`adds` $adds^)? $value `through` $staging `to` $view `[` $indices `]` `window` $window
    (`after` $after^)? attr-dict `:` type($value) `,` qualified(type($staging)) `,` qualified(type($view))
  }];
  let extraClassDeclaration = [{
    /// How many buffers each warp's share of the tile fills.
    int64_t getNumSlabs();
  }];
  let hasVerifier = 1;
}

def Sm_TrickleOp : Sm_Op<"trickle"> {
  let summary = "Starts one of the stores that a paced send has left, every `period`th time";
  let arguments = (ins Sm_ChannelType:$staging, I32:$period);
  let assemblyFormat = "$staging `every` $period attr-dict `:` qualified(type($staging))";
}

def Sm_DrainOp : Sm_Op<"drain"> {
  let summary = "Waits until TMA has read all store staging, so that the block may end";
  let assemblyFormat = "attr-dict";
}
