//===- ChannelOps.td - Asynchronous copies, and who issues them -----------===//
include "dialects/sm/SmBase.td"

def Sm_ChannelOp : Sm_Op<"channel"> {
  let summary = "A ring of `stages` buffers, each with a full and an empty signal";
  let description = [{
    Buffers are filled, received and released in one order, so no op names a slot. The slots stand
    at `offset` in shared memory, and their `mbarrier`s at `signals`.
  }];
  let arguments = (ins DefaultValuedAttr<I64Attr, "1">:$stages, OptionalAttr<I64Attr>:$offset,
                       OptionalAttr<I64Attr>:$signals);
  let results = (outs Sm_ChannelType:$result);
  let assemblyFormat = [{
    (`stages` $stages^)? (`at` $offset^ `signals` $signals)? attr-dict `:` qualified(type($result))
  }];
}

def Sm_FillOp : Sm_Op<"fill"> {
  let summary = "Waits for an empty buffer, and starts a TMA copy of a window into it";
  let description = [{
    On sm_80 a channel has no signals, and neither this op nor `sm.receive` waits. Each thread starts
    its part of the copy, and `sm.await_copies` and barriers keep the order.
  }];
  let arguments = (ins Sm_ChannelType:$channel, Tile_ViewType:$view, Variadic<I64>:$indices,
                       DenseI32ArrayAttr:$window);
  let assemblyFormat = [{
    $channel `from` $view `[` $indices `]` `window` $window attr-dict
    `:` qualified(type($channel)) `,` qualified(type($view))
  }];
}

def Sm_ReceiveOp : Sm_Op<"receive", [TypesMatchWith<"the result is one of the channel's buffers",
    "channel", "result", "::mlir::cast<ChannelType>($_self).getBuffer()">]> {
  let summary = "Waits for the next buffer to be full";
  let arguments = (ins Sm_ChannelType:$channel);
  let results = (outs Sm_BufferType:$result);
  let assemblyFormat = "$channel attr-dict `:` qualified(type($channel))";
}

def Sm_ReleaseOp : Sm_Op<"release"> {
  let summary = "Gives back the buffer that has been held longest";
  let description = [{
    With `proxy`, each warp first orders its ordinary reads before the copy that follows.
  }];
  let arguments = (ins Sm_ChannelType:$channel, UnitAttr:$proxy);
  let assemblyFormat = "$channel (`proxy` $proxy^)? attr-dict `:` qualified(type($channel))";
}

def Sm_PingPongOp : Sm_Op<"ping_pong"> {
  let summary = "Waits for this warpgroup's turn or, if it `passes`, gives the next one its turn";
  let arguments = (ins UnitAttr:$passes);
  let assemblyFormat = "(`passes` $passes^)? attr-dict";
}

def Sm_CommitCopiesOp : Sm_Op<"commit_copies"> {
  let summary = "On sm_80, makes one group of the fills since the last, even if there were none";
  let assemblyFormat = "attr-dict";
}

def Sm_AwaitCopiesOp : Sm_Op<"await_copies"> {
  let summary = "On sm_80, waits for this thread's part of all but the newest `pending` groups";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Sm_RolesOp : Sm_Op<"roles", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs two programs side by side, until the kernel ends";
  let description = [{
    One thread of an extra warpgroup runs `producer`, and that warpgroup gives most of its registers
    to the others, which run `consumer`. They meet only through channels.
  }];
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer);
  let assemblyFormat = "`producer` $producer `consumer` $consumer attr-dict";
}

def Sm_StoreStagingOp : Sm_Op<"store_staging"> {
  let summary = "For each warp, `slots` buffers from which TMA stores drain";
  let arguments = (ins I64Attr:$slots, OptionalAttr<I64Attr>:$offset);
  let results = (outs Sm_ChannelType:$result);
  let assemblyFormat = "`slots` $slots (`at` $offset^)? attr-dict `:` qualified(type($result))";
}

def Sm_SendOp : Sm_Op<"send"> {
  let summary = "Stores a tile in an accumulator's layout to a window, through store staging and TMA";
  let description = [{
    Each warp sends its own rows, a buffer at a time, so no warp waits for another. The tensor is
    written some time before the kernel ends, and no other op may touch the same elements. If it
    `adds`, each element is added atomically instead, and others may add to it too.
  }];
  let arguments = (ins Tile_Tile:$value, Sm_ChannelType:$staging, Tile_ViewType:$view,
                       Variadic<I64>:$indices, DenseI32ArrayAttr:$window, UnitAttr:$adds);
  let assemblyFormat = [{
    (`adds` $adds^)? $value `through` $staging `to` $view `[` $indices `]` `window` $window attr-dict
    `:` type($value) `,` qualified(type($staging)) `,` qualified(type($view))
  }];
}

def Sm_DrainOp : Sm_Op<"drain"> {
  let summary = "Waits until TMA has read all store staging, so that the block may end";
  let assemblyFormat = "attr-dict";
}
