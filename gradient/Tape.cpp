//===- Tape.cpp - Gives a backward loop the values of its forward one -----===//
#include "gradient/Tape.h"

#include "dialects/tile/Loops.h"
#include "gradient/MinimumCut.h"
#include "gradient/SavedTypes.h"
#include "gradient/SavedValues.h"
#include "gradient/Softmax.h"
#include "gradient/Temporary.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

class Replayer {
public:
  Replayer(Memory &memory, ImplicitLocOpBuilder &builder, const Slices &slices,
           tile::ParallelOp forward, tile::ParallelOp backward)
      : memory(memory), builder(builder), slices(slices), forward(forward), backward(backward),
        from(*forward.getBody()), to(*backward.getBody()) {}

  void run() {
    auto softmaxes = restateSoftmaxes(from, {});
    for (Operation &op : to)
      needed.insert_range(op.getOperands());
    for (tile::RaggedOp ragged : forward.getOps<tile::RaggedOp>())
      needed.insert_range(
          std::array<Value, 2>{ragged.getLength(), slices.startOf(int64_t(ragged.getExtent()))});
    chooseTaped();
    SmallVector<Operation *> repeated;
    for (Operation &op : llvm::reverse(from)) {
      auto isNeeded = [&](Value each) { return needed.contains(each); };
      if (!isa<tile::RaggedOp>(op) && llvm::none_of(op.getResults(), isNeeded))
        continue;
      repeated.push_back(&op);
      if (llvm::any_of(op.getResults(), [&](Value v) { return isNeeded(v) && !taped.contains(v); }))
        needed.insert_range(op.getOperands());
    }
    copies.map(from.getArgument(0), to.getArgument(0));
    builder.setInsertionPointToStart(&to);
    for (Operation *op : llvm::reverse(repeated))
      repeat(op);
    for (Operation &op : to)
      for (OpOperand &operand : op.getOpOperands())
        operand.set(copies.lookupOrDefault(operand.get()));
    for (auto [written, restated] : softmaxes)
      restated.replaceAllUsesWith(written);
    renameExtents();
  }

private:
  /// Whether the same op would give something else, or do harm, in the backward loop.
  bool isUnrepeatable(Operation *op) const {
    auto read = dyn_cast<tile::LoadOp>(op);
    if (!read)
      return isa<tile::AtomicOp>(op);
    int tensor = memory.placeOf(read.getView()).tensor;
    return !isArgument(tensor) && (read.getOther() || llvm::any_of(from, [&](Operation &other) {
                                     return Memory::writes(&other) && op->isBeforeInBlock(&other) &&
                                            memory.placeOf(other.getOperand(1)).tensor == tensor;
                                   }));
  }

  /// One that the func only reads.
  bool isArgument(int tensor) const {
    return tensor < std::ssize(arguments) && arguments[tensor].mode == manifest::Mode::In;
  }

  void chooseTaped() {
    constexpr double usualExtent = 1024;
    MinimumCut graph;
    llvm::MapVector<Value, int> nodes;
    for (Operation &op : from) {
      SmallVector<int> operands;
      for (Value operand : op.getOperands())
        if (auto *found = nodes.find(operand); found != nodes.end())
          operands.push_back(found->second);
      for (Value result : op.getResults()) {
        ArrayRef<int64_t> shape = tile::shapeOf(result.getType());
        bool fits = llvm::count_if(shape, [&](int64_t e) { return slices.isRagged(e); }) < 2;
        bool isSource = isUnrepeatable(&op) || (fits && isCostly(&op));
        if (!isSource && operands.empty())
          continue;
        double bytes = savedTypeOf(result).getIntOrFloatBitWidth() / 8.0;
        for (int64_t extent : shape)
          bytes *= tile::isNamed(extent) ? usualExtent : double(extent);
        nodes[result] = graph.addNode(fits || isSource ? bytes : HUGE_VAL, operands, isSource);
        if (needed.contains(result))
          graph.addSink(nodes[result]);
      }
    }
    std::vector<bool> isCut = graph.solve();
    for (auto [value, node] : nodes)
      if (isCut[node])
        taped.insert(value);
  }

  void repeat(Operation *op) {
    builder.setLoc(op->getLoc());
    auto read = dyn_cast<tile::LoadOp>(op);
    if (read && !taped.contains(read) && !isArgument(memory.placeOf(read.getView()).tensor))
      return copies.map(read.getResult(), readAsItWas(read).ir);
    if (isa<tile::RaggedOp>(op) || llvm::any_of(op->getResults(), [&](Value each) {
          return needed.contains(each) && !taped.contains(each);
        }))
      builder.clone(*op, copies);
    for (Value result : op->getResults())
      if (taped.contains(result)) {
        Var value(builder, result), stored = whereStored(result, savedTypeOf(result));
        copies.map(result, (stored ? stored.to(value.element()) : throughTape(value)).ir);
      }
  }

  /// `value`, from a tensor that the loop leaves it in as `type`, if there is one.
  Var whereStored(Value value, Type type) {
    for (Operation *user : value.getUsers()) {
      Var found;
      if (auto write = dyn_cast<tile::StoreOp>(user);
          write && write.getValue() == value && getElementTypeOrSelf(value) == type)
        found = readBack(write);
      else if (isa<arith::TruncFOp, tile::PermuteOp>(user))
        found = whereStored(user->getResult(0), type);
      if (auto permute = dyn_cast<tile::PermuteOp>(user); permute && found) {
        SmallVector<int32_t> back(permute.getOrder().size());
        for (auto [axis, source] : llvm::enumerate(permute.getOrder()))
          back[source] = int32_t(axis);
        return found.permute(back);
      }
      if (found)
        return found;
    }
    return {};
  }

  /// What `write` stores, if all of it is still there after the loop, at places that are cheap to
  /// find again.
  Var readBack(tile::StoreOp write) {
    const manifest::View &place = memory.placeOf(write.getView());
    ArrayRef<int64_t> shape = tile::shapeOf(write.getValue().getType());
    if (write.getMask() || !slices.areOwn(write.getIndices(), shape))
      return {};
    DenseSet<Value> wanted(llvm::from_range, write.getIndices());
    SmallVector<Operation *> sources;
    for (Operation &op : llvm::reverse(from)) {
      if (&op != write && Memory::writes(&op) &&
          memory.placeOf(op.getOperand(1)).tensor == place.tensor)
        return {};
      if (llvm::none_of(op.getResults(), [&](Value each) {
            return wanted.contains(each) && !copies.contains(each);
          }))
        continue;
      auto read = dyn_cast<tile::LoadOp>(op);
      if (read ? !isArgument(memory.placeOf(read.getView()).tensor)
               : isCostly(&op) || !isMemoryEffectFree(&op))
        return {};
      sources.push_back(&op);
      wanted.insert_range(op.getOperands());
    }
    IRMapping own = copies;
    for (Operation *op : llvm::reverse(sources))
      builder.clone(*op, own);
    auto indices = llvm::map_to_vector(write.getIndices(),
                                       [&](Value each) { return own.lookupOrDefault(each); });
    return pick(afterwards(write.getView(), memory.shapeOf(place)), varsOf(builder, indices),
                shape);
  }

  /// What `view` holds just after the forward loop. That is a value, which a pair may save.
  Var afterwards(Value view, ArrayRef<int64_t> shape) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(forward);
    return load(builder, view, zeros(builder, builder.getI64Type(), shape).coordinates(), shape);
  }

  static Var pick(Var all, ArrayRef<Var> indices, ArrayRef<int64_t> shape) {
    return all.shape().empty() ? all.broadcast(shape) : all.gather(indices, shape);
  }

  Var readAsItWas(tile::LoadOp read) {
    Var all = afterwards(read.getView(), memory.shapeOf(memory.placeOf(read.getView())));
    return pick(all, varsOf(builder, read.getIndices()), tile::shapeOf(read.getType()))
        .onlyWhere({builder, read.getMask()});
  }

  /// The extents of a tape for `value`, and the place there of each of its elements.
  std::pair<Shape, Vars> placesOf(Var value) const {
    std::pair<Shape, Vars> places;
    auto &[shape, indices] = places;
    tile::FuncOp func = funcOf(builder);
    bool isPacked = false;
    for (auto [axis, extent] : llvm::enumerate(value.shape())) {
      if (extent == 1)
        continue;
      Var &index = indices.emplace_back(value.coordinates(int(axis)));
      if (shape.push_back(extent); !slices.isRagged(extent))
        continue;
      manifest::Expr bound = tile::valueOfExtent(func, extent);
      if (Value start = slices.startOf(extent); start && !std::exchange(isPacked, true)) {
        int64_t spread = tile::spreadOf(value.shape(), axis);
        if (spread > 1)
          bound = manifest::Expr::apply(manifest::Op::Multiply,
                                        {bound, manifest::Expr::constant(spread)});
        Var first =
            value.make<arith::MulIOp>(start, value.make<arith::ConstantIntOp>(spread, 64).ir);
        index = value.make<arith::AddIOp>(first.broadcast(value.shape()).ir, index.ir);
      }
      shape.back() = tile::extentFor(func, bound);
    }
    if (!isPacked) {
      shape.insert(shape.begin(), int64_t(tile::ParallelOp(forward).getRounds()));
      indices.insert(indices.begin(), value.with(from.getArgument(0)).broadcast(value.shape()));
    }
    return places;
  }

  Var throughTape(Var value) {
    Type type = savedTypeOf(value.ir);
    bool isMask = value.element().isInteger(1);
    auto [shape, indices] = placesOf(value);
    Value view;
    {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPoint(forward);
      view = Temporary(builder, type, shape).view;
      builder.setInsertionPointToEnd(&from);
      store(isMask ? value.make<arith::ExtUIOp>(tile::typeOf(value.shape(), type), value.ir)
                   : value.to(type),
            view, placesOf(value).second);
    }
    Var read = pick(afterwards(view, shape), indices, value.shape());
    return isMask ? read.make<arith::CmpIOp>(arith::CmpIPredicate::ne, read.ir,
                                             read.filled(builder.getZeroAttr(type)).ir)
                  : read.to(value.element());
  }

  /// An extent has its length from one `tile.ragged`.
  void renameExtents() {
    tile::FuncOp func = funcOf(builder);
    llvm::SmallDenseMap<int64_t, int64_t> names;
    for (Operation &op : to) {
      if (auto ragged = dyn_cast<tile::RaggedOp>(op)) {
        std::vector<manifest::Extent> extents = tile::extentsOf(func);
        auto old = int64_t(ragged.getExtent());
        tile::addExtent(func, extents[-1 - old]);
        ragged.setExtent(names[old] = -1 - std::ssize(extents));
      }
      for (Value result : op.getResults()) {
        auto shape = llvm::map_to_vector(tile::shapeOf(result.getType()),
                                         [&](int64_t each) { return names.lookup_or(each, each); });
        result.setType(tile::typeOf(shape, getElementTypeOrSelf(result)));
      }
    }
  }

  Memory &memory;
  ImplicitLocOpBuilder &builder;
  const Slices &slices;
  tile::ParallelOp forward, backward;
  Block &from, &to;
  std::vector<manifest::Argument> arguments = tile::signatureOf(funcOf(builder)).arguments;
  DenseSet<Value> needed, taped;
  IRMapping copies;
};

} // namespace

void replay(Memory &memory, ImplicitLocOpBuilder &builder, const Slices &slices,
            tile::ParallelOp forward, tile::ParallelOp backward) {
  OpBuilder::InsertionGuard guard(builder);
  Replayer(memory, builder, slices, forward, backward).run();
}

} // namespace tilec::gradient
