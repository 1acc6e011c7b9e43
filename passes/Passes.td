//===- Passes.td - Every pass; Pipeline.cpp has their order ---------------===//
include "mlir/Pass/PassBase.td"

class KernelPass<string flag, string text> : Pass<flag, "::mlir::func::FuncOp"> {
  let summary = text;
  let dependentDialects = ["::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::tilec::sm::SmDialect"];
}

// simplify/
def ExpandF8 : KernelPass<"tile-expand-f8", "Turns 8-bit floats into bytes">;
def FoldProducts : KernelPass<"tile-fold-products", "Accumulates products in place">;
def SettleNests : KernelPass<"tile-settle-nests", "Canonicalises a deep nest a region at a time">;
def ChooseRounding : KernelPass<"tile-choose-rounding", "Flags the ops that may round otherwise">;
def CountLoops : KernelPass<"tile-count-loops", "Turns a `while` that only counts into a `for`">;
def RewriteInductions : KernelPass<"tile-rewrite-inductions", "Works counters out from the loop's">;
def FindWindows : KernelPass<"tile-find-windows", "Turns `scalar + arange` subscripts into windows">;
def OrientProducts : KernelPass<"tile-orient-products", "Swaps operands to suit the tensor cores">;
def FoldScales : KernelPass<"tile-fold-scales", "Folds uniform factors into exponentials">;
def FuseMultiplies : KernelPass<"tile-fuse-multiplies", "Fuses multiplications into additions">;
def NarrowMasks : KernelPass<"tile-narrow-masks", "Turns comparisons of indices into affine masks">;
def NarrowConversions : KernelPass<"tile-narrow-conversions", "Makes floats of indices from 32 bits">;
def FoldOperands : KernelPass<"tile-fold-operands", "Makes one load of a `where` or a `concat`">;
def DropImpliedMasks : KernelPass<"tile-drop-implied-masks", "Drops masks that only repeat a bound">;
def SelectOthers : KernelPass<"tile-select-others", "Applies the `other` of a load afterwards">;
def GuardMasks : KernelPass<"tile-guard-masks", "Applies a mask only to the blocks that it cuts">;

// grid/
def DistributeGrid : KernelPass<"tile-distribute-grid", "Shares the programs out among blocks">;

// map/
def SkewRows : KernelPass<"sm-skew-rows", "Cuts a misaligned row where memory's lines begin">;
def ChooseWarps : KernelPass<"sm-choose-warps", "Decides how many warps hold the tiles">;
def StageOperands : KernelPass<"sm-stage-operands", "Maps products and their operands to hardware">;
def AssignLayouts : KernelPass<"sm-assign-layouts", "Gives every tile a layout">;
def DeferSums : KernelPass<"sm-defer-sums", "Keeps a running sum in parts, one in each thread">;
def LowerExchanges : KernelPass<"sm-lower-exchanges", "Moves data between warps by shared memory">;

// schedule/
def FormChannels : KernelPass<"sm-form-channels", "Chooses the engine of each copy">;
def StageStores : KernelPass<"sm-stage-stores", "Stores accumulators by TMA">;
def AllocateShared : KernelPass<"sm-allocate-shared", "Budgets and lays out shared memory">;
def PipelineCopies : KernelPass<"sm-pipeline-copies", "Fills rings ahead, with no producer">;
def ScheduleLoops : KernelPass<"sm-schedule-loops", "Runs other work under each product">;
def PingPong : KernelPass<"sm-ping-pong", "Has warpgroups take turns at the tensor cores">;
def PrefetchWindows : KernelPass<"sm-prefetch-windows", "Brings large tiles into L2 before their loads">;
def SplitEpilogue : KernelPass<"sm-split-epilogue", "Finishes a product a panel at a time">;
def SpecializeWarps : KernelPass<"sm-specialize-warps", "Gives the copies to a producer warpgroup">;
def PaceStores : KernelPass<"sm-pace-stores", "Spreads a tile's stores over the next program">;
def HoldOperands : KernelPass<"sm-hold-operands", "Keeps an unchanging left operand in registers">;
def AwaitAhead : KernelPass<"sm-await-ahead", "Waits for the next operands under a product">;
def PrefetchLoads : KernelPass<"sm-prefetch-loads", "Reads small tiles an iteration early">;
def ChooseResidency : KernelPass<"sm-choose-residency", "Keeps several small blocks on a multiprocessor">;
def ReadEarly : KernelPass<"sm-read-early", "Fetches weights while the previous kernel ends">;
def PlaceBarriers : KernelPass<"sm-place-barriers", "Orders conflicting accesses to memory">;
