//===- Resources.cpp - What a scheduled kernel takes ----------------------===//
#include "explain/Resources.h"

#include "codegen/SmToNvvm.h"
#include "codegen/lower/Products.h"
#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"
#include "explain/SlowPaths.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::explain {
namespace {

/// The innermost line in the kernel's own file, or 0.
int lineOf(Operation *op) {
  auto home = kernelOf(op).getLoc()->findInstanceOf<FileLineColLoc>();
  int line = 0;
  op->getLoc()->walk([&](Location each) {
    auto place = dyn_cast<FileLineColLoc>(each);
    if (!line && place && home && place.getFilename() == home.getFilename())
      line = int(place.getLine());
    return WalkResult::advance();
  });
  return line;
}

/// The elements that a thread moves with one instruction, away from edges and masks.
int64_t widthOf(Operation *op, const Access &access) {
  int axis = access.contiguousAxis();
  if (auto copy = dyn_cast<sm::CopyOp>(op))
    return (copy.isMapped() && factsOf(access.view).aligned) ||
                   copy.getEngine() != sm::Engine::Threads
               ? sm::vectorBytes / sm::bytesOf(access.element)
               : access.vectorWidth();
  if (access.vectorWidth() == 1 || axis < 0 || isScattered(access))
    return 1;
  Value tile = isa<tile::LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
  return std::min<int64_t>(access.vectorWidth(), sm::layoutOf(tile.getType()).runAlong(axis));
}

report::Traffic accessOf(Operation *op, const manifest::Signature &signature) {
  Access access(op);
  auto send = dyn_cast<sm::SendOp>(op);
  const char *kind = access.isAtomic || (send && send.getAdds()) ? "atomic"
                     : send || isa<tile::StoreOp>(op)            ? "write"
                                                                 : "read";
  const std::string &tensor = argumentBehind(signature, access.view).name;
  auto copy = dyn_cast<sm::CopyOp>(op);
  sm::Engine engine = copy ? copy.getEngine() : sm::Engine::Threads;
  if (send || engine == sm::Engine::Tma || (engine == sm::Engine::Movers && copy.getUncut()))
    return {kind, tensor, lineOf(op), "TMA"};
  return {kind, tensor, lineOf(op), engine == sm::Engine::Threads ? "threads" : "cp.async",
          widthOf(op, access) * sm::bytesOf(access.element)};
}

/// `op` makes a buffer or a ring of them, which is named for the tensor that passes through it.
report::Buffer bufferOf(Operation *op, const char *kind, sm::BufferType type, int64_t copies,
                        const manifest::Signature &signature) {
  for (Operation *user : op->getUsers())
    if (isa<sm::CopyOp, sm::SendOp>(user))
      return {kind, argumentBehind(signature, Access(user).view).name, lineOf(user), type.bytes(),
              copies};
  return {kind, "", lineOf(op), type.bytes(), copies};
}

/// Padding takes as long as anything else.
report::Product productOf(auto op, const Twine &shape) {
  sm::BufferType rhs = op.getRhs().getType();
  int64_t work = sm::layoutOf(op.getType()).numRegisters() * sm::numWarpsOf(op) * sm::warpSize *
                 rhs.getShape().end()[op.getRhsTransposed() ? -1 : -2];
  return {(shape + "k" + Twine(sm::depthBytes / rhs.elementBytes())).str(),
          codegen::operandTypeOf(rhs, op.getFormat()).str(), lineOf(op),
          work * rhs.elementBytes() / sm::targetOf(op).code.tensorRate};
}

template <typename T>
void addOnce(std::vector<T> &items, T item) {
  if (!llvm::is_contained(items, item))
    items.push_back(std::move(item));
}

} // namespace

const manifest::Argument &argumentBehind(const manifest::Signature &signature, Value view) {
  auto present = llvm::make_filter_range(
      signature.arguments, [](const manifest::Argument &argument) { return !argument.absent; });
  return *std::next(present.begin(), argumentOf(view));
}

report::Kernel resourcesOf(func::FuncOp kernel, const manifest::Signature &signature) {
  manifest::Kernel launch;
  codegen::describeLaunch(kernel, launch);
  report::Kernel found{signature.name};
  if (auto home = kernel.getLoc()->findInstanceOf<FileLineColLoc>())
    found = {signature.name, home.getFilename().str(), int(home.getLine())};
  found.warps = sm::numWarpsOf(kernel) / launch.cluster * launch.packed;
  found.producerWarps = launch.threads * launch.packed / sm::warpSize - found.warps;
  found.cluster = launch.cluster;
  found.packed = launch.packed;
  found.persistent = launch.residentBlocks > 0;
  found.residentBlocks = found.persistent ? residentBlocksOf(kernel) : 0;
  found.sharedBytes = launch.sharedBytes;
  found.registers.count = report::registerBound(found);
  if (int groups = found.warps / sm::warpsPerGroup;
      found.producerWarps && groups > 1 && found.residentBlocks <= 1)
    found.registers.afterHandover = sm::consumerRegisters(groups);
  found.occupancy = report::occupancyOf(found, sm::targetOf(kernel));

  DenseSet<Location> multiplied; // The scheduler copies products.
  kernel.walk([&](Operation *op) {
    auto addProduct = [&](const report::Product &product) {
      if (multiplied.insert(op->getLoc()).second || !llvm::is_contained(found.products, product))
        found.products.push_back(product);
    };
    auto addBuffer = [&](const char *kind, sm::BufferType type, int64_t copies) {
      found.buffers.push_back(bufferOf(op, kind, type, copies, signature));
    };
    TypeSwitch<Operation *>(op)
        .Case([&](sm::AllocOp alloc) { addBuffer("tile", alloc.getType(), 1); })
        .Case([&](sm::ChannelOp ring) {
          addBuffer("ring", ring.getType().getBuffer(), ring.getStages());
          found.stages = std::max<int>(found.stages, ring.getStages());
        })
        .Case([&](sm::StoreStagingOp staging) {
          addBuffer("outbox", staging.getType().getBuffer(),
                    staging.getSlots() * sm::numWarpsOf(op));
        })
        .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, sm::CopyOp, sm::SendOp>(
            [&](auto) { addOnce(found.accesses, accessOf(op, signature)); })
        .Case([&](sm::WgmmaOp product) {
          addProduct(productOf(product, "wgmma.m64n" + Twine(widestInstructionOf(product))));
        })
        .Case([&](sm::MmaOp product) { addProduct(productOf(product, "mma.sync.m16n8")); })
        .Case([&](sm::FmaProductOp product) {
          Type element = product.getRhs().getType().getTile().getElementType();
          addProduct({"fma", llvm::formatv("{0}", element), lineOf(op)});
        });
  });
  return found;
}

} // namespace tilec::explain
