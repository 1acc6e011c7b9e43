//===- Passes.td - Every pass; Pipeline.cpp has their order ---------------===//
include "mlir/Pass/PassBase.td"

class KernelPass<string flag, string text> : Pass<flag, "::mlir::func::FuncOp"> {
  let summary = text;
  let dependentDialects = ["::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::tilec::sm::SmDialect"];
}

// simplify/
def ExpandF8 : KernelPass<"tile-expand-f8", "Turns 8-bit floats into bytes and arithmetic">;
def FoldProducts : KernelPass<"tile-fold-products", "Accumulates products in place">;
def ChooseRounding : KernelPass<"tile-choose-rounding", "Flags the ops that may round otherwise">;
def RewriteInductions : KernelPass<"tile-rewrite-inductions", "Works counters out from the loop's">;
def FindWindows : KernelPass<"tile-find-windows", "Turns `scalar + arange` subscripts into windows">;
def OrientProducts : KernelPass<"tile-orient-products", "Swaps operands to suit the tensor cores">;
def FoldScales : KernelPass<"tile-fold-scales", "Folds constant factors into exponentials">;
def FuseMultiplies : KernelPass<"tile-fuse-multiplies", "Fuses multiplications into additions">;
def NarrowMasks : KernelPass<"tile-narrow-masks", "Turns comparisons of indices into affine masks">;
def NarrowConversions : KernelPass<"tile-narrow-conversions", "Makes floats of indices from 32 bits">;
def DropImpliedMasks : KernelPass<"tile-drop-implied-masks", "Drops masks that only repeat a bound">;
def GuardMasks : KernelPass<"tile-guard-masks", "Applies a mask only to the blocks that it cuts">;

// grid/
def DistributeGrid : KernelPass<"tile-distribute-grid", "Shares the programs out among blocks">;

// map/
def SkewRows : KernelPass<"sm-skew-rows", "Cuts a misaligned row where memory's lines begin">;
def ChooseWarps : KernelPass<"sm-choose-warps", "Decides how many warps hold the tiles">;
def StageOperands : KernelPass<"sm-stage-operands", "Maps products and their operands to hardware">;
def AssignLayouts : KernelPass<"sm-assign-layouts", "Gives every tile a layout">;
def LowerExchanges : KernelPass<"sm-lower-exchanges", "Moves data between warps by shared memory">;

// schedule/
def FormChannels : KernelPass<"sm-form-channels", "Feeds buffers asynchronously, through rings">;
def StreamVectors : KernelPass<"sm-stream-vectors", "Feeds a loop's row vectors through rings too">;
def StageStores : KernelPass<"sm-stage-stores", "Stores accumulators by TMA">;
def AllocateShared : KernelPass<"sm-allocate-shared", "Budgets and lays out shared memory">;
def PipelineCopies : KernelPass<"sm-pipeline-copies", "On sm_80, fills rings some iterations ahead">;
def OverlapProducts : KernelPass<"sm-overlap-products", "Leaves products in flight round a loop">;
def RotateProducts : KernelPass<"sm-rotate-products", "Computes under the previous iteration's product">;
def SinkWaits : KernelPass<"sm-sink-waits", "Waits for each product where its result is needed">;
def SpecializeWarps : KernelPass<"sm-specialize-warps", "Gives the copies to a producer warpgroup">;
def PlaceBarriers : KernelPass<"sm-place-barriers", "Orders conflicting accesses to memory">;
