//===- Engines.cpp - Who can make a copy ahead of its use -----------------===//
#include "passes/schedule/Engines.h"

#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Slice.h"

using namespace mlir;

namespace tilec {
namespace {

/// One thread starts each box, so more than this are slower than `cp.async`.
constexpr int64_t mostGatheredBoxes = 32;

bool leavesRoomForProducer(Operation *op) {
  int numWarps = sm::numWarpsOf(op);
  return numWarps % sm::warpsPerGroup == 0 && numWarps <= sm::maxGroups * sm::warpsPerGroup;
}

std::optional<Cause> whyNoPipeline(sm::CopyOp copy) {
  Operation *loop = copy->getParentOp();
  if (isa_and_present<scf::WhileOp>(loopAround(copy)))
    return Cause{"its loop's end depends on a tile, on what it reads, or on an `assert`",
                 "use a `for` with a computed bound, and no `break` or `return`"};
  if (loop != loopAround(copy))
    return Cause{"it is read under a condition", "read it on every iteration of the loop"};
  for (Operation *op : sourcesOf(scalarsOf(copy)))
    if (op == loop || (loop->isAncestor(op) && !isRepeatable(op)))
      return Cause{
          "where it is read depends on a tile, on a variable that the loop changes, or on a "
          "tensor that the kernel writes",
          "compute the subscript from the loop's counter", true};
  return std::nullopt;
}

} // namespace

std::optional<Cause> whyNoBoxes(sm::CopyOp copy) {
  sm::BufferType buffer = copy.getBufferType();
  int inner = buffer.getInner();
  ArrayRef<int64_t> box = copy.getBoxShape();
  int64_t panel = buffer.getSwizzle() ? buffer.panelColumns() : buffer.getShape()[inner];
  int64_t rows = copy.getBoxRows();
  if (box != copy.getShape() &&
      (box.size() != 2 || rows % sm::swizzleRows || box[inner] % panel ||
       buffer.getTile().getNumElements() / (rows * panel) > mostGatheredBoxes))
    return Cause{"its rows are gathered in runs of fewer than 8, or in too many runs"};
  if (!Access(copy).fitsTma(inner))
    return Cause{"TMA takes only a tile of two axes, from a tensor of at most five"};
  bool isWhole = buffer.getSwizzle() ||
                 (box == copy.getShape() && *llvm::max_element(box) <= sm::maxBoxExtent &&
                  buffer.bytes() % sm::lineBytes == 0);
  if (!isWhole || copy.getShape() != buffer.getShape())
    return Cause{"its tile is not a multiple of 8 rows by 32 bytes, or is padded for tensor cores",
                 "make the tile's extents multiples of 32", true};
  if (copy.getCuts() && !copy.getUncut())
    return Cause{"its mask is more than a comparison of indices"};
  return std::nullopt;
}

std::optional<Cause> whyNoProducer(Operation *op) {
  if (!leavesRoomForProducer(op))
    return Cause{"the kernel's warps number " + std::to_string(sm::numWarpsOf(op)),
                 "hint `warps` to 4, 8, 12 or 16"};
  Slice slice;
  slice.addControl(op);
  if (!slice.isRepeatable())
    return Cause{"whether it is read depends on a tile, or on a tensor that the kernel writes"};
  slice.add(op);
  if (!slice.isRepeatable())
    return Cause{"where it is read depends on a tile, or on a tensor that the kernel writes",
                 "compute the subscript from scalars", true};
  return std::nullopt;
}

EngineChoice chooseEngine(sm::CopyOp copy) {
  using enum sm::Engine;
  sm::BufferType buffer = copy.getBufferType();
  if (!isUnchangedAt(copy, copy.getView()))
    return {Threads, {"the kernel may have written it by then", "write to another argument"}};
  if (Access access(copy); !access.movesInVectors(buffer.getInner()))
    return {Threads, access.whyNoVectors()};
  if (buffer.getShape()[buffer.getInner()] * buffer.elementBytes() % sm::vectorBytes)
    return {Threads, {"the tile's rows are not a multiple of 16 bytes long"}};

  if (sm::targetOf(copy).code.hasTma && multiplies(kernelOf(copy))) {
    std::optional<Cause> noBoxes = whyNoBoxes(copy);
    // A pipeline's barrier would stop every warpgroup, with `wgmma` in flight.
    bool needsProducer = holds<sm::WgmmaOp>(kernelOf(copy));
    if (noBoxes && !loopAround(copy))
      return {Threads, *noBoxes};
    if (needsProducer || (!noBoxes && leavesRoomForProducer(copy))) {
      if (std::optional<Cause> cause = whyNoProducer(copy))
        return {Threads, *cause};
      return {noBoxes || copy.getCuts() ? Movers : Tma, noBoxes.value_or(Cause())};
    }
  }
  std::optional<Cause> cause = whyNoPipeline(copy);
  return {cause ? Threads : Pipeline, cause.value_or(Cause())};
}

} // namespace tilec
