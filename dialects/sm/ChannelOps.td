//===- ChannelOps.td - Rings of buffers, and the roles that they join -----===//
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
  let extraClassDeclaration = [{
    /// The first `sm.copy` or `sm.transform` that fills it, or null.
    ::mlir::Operation *getFiller();
    Engine getEngine();
  }];
  let hasVerifier = 1;
}

def Sm_ReceiveOp : Sm_Op<"receive", [TypesMatchWith<"the result is one of the channel's buffers",
    "channel", "result", "::mlir::cast<ChannelType>($_self).getBuffer()">]> {
  let summary = "Waits for the next buffer to be full";
  let description = [{
    With `proxy`, each thread then makes what `cp.async` wrote there visible to `wgmma`. If it is
    `awaited`, an `sm.await_full` has done the waiting.
  }];
  let arguments = (ins Sm_ChannelType:$channel, UnitAttr:$awaited, UnitAttr:$proxy);
  let results = (outs Sm_BufferType:$result);
  let assemblyFormat = [{
    $channel (`awaited` $awaited^)? (`proxy` $proxy^)? attr-dict `:` qualified(type($channel))
  }];
}

def Sm_AwaitFullOp : Sm_Op<"await_full"> {
  let summary = "Waits for the next buffer to be full, and leaves it to be received";
  let arguments = (ins Sm_ChannelType:$channel);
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
  let summary = "Makes one group of the pipelined copies since the last, even if there were none";
  let assemblyFormat = "attr-dict";
}

def Sm_AwaitCopiesOp : Sm_Op<"await_copies"> {
  let summary = "Waits for this thread's part of all but the newest `pending` groups";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Sm_RolesOp : Sm_Op<"roles", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs up to three programs side by side, until the kernel ends";
  let description = [{
    One thread of an extra warp runs `producer`, and three more warps run any `movers`. Where a block
    is alone on its multiprocessor, they give most of their registers to the warps that run
    `consumer`. The roles meet only through channels, and only `consumer` holds tiles.
  }];
  let regions = (region SizedRegion<1>:$producer, MaxSizedRegion<1>:$movers,
                        SizedRegion<1>:$consumer);
  let assemblyFormat = "`producer` $producer (`movers` $movers^)? `consumer` $consumer attr-dict";
  let hasRegionVerifier = 1;
}
