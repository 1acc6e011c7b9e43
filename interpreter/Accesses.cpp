//===- Accesses.cpp - Interprets loads, stores and atomics ----------------===//
#include "interpreter/Rounds.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstring>

using namespace mlir;

namespace tilec::interpreter {
namespace {

static_assert(std::endian::native == std::endian::little, "a cell's low bytes are its element");

/// Finds the elements that an access names.
class Addresses {
public:
  template <typename Op>
  Addresses(Machine &machine, Op op, Type data) : bytes(Format(data).bits / 8) {
    auto view = op.getView().template getDefiningOp<tile::ViewOp>();
    auto pointer = view ? dyn_cast<BlockArgument>(view.getPointer()) : BlockArgument();
    if (!pointer || pointer.getArgNumber() >= machine.arguments.size() ||
        machine.arguments[pointer.getArgNumber()].strides.size() != op.getIndices().size())
      reject(op, "does not match a tensor of the launch");
    const Argument &tensor = machine.arguments[pointer.getArgNumber()];
    base = static_cast<std::byte *>(tensor.data);
    if (op.getMask())
      mask = machine.cells(op.getMask());
    for (auto [k, index] : llvm::enumerate(op.getIndices())) {
      auto broadcast = index.template getDefiningOp<tile::BroadcastOp>();
      Value source = broadcast ? broadcast.getSource() : index;
      Axis &axis = axes.emplace_back(machine.cells(source), machine.cells(view.getExtents()[k]),
                                     tensor.strides[k]);
      if (broadcast)
        axis.from = offsets(tile::shapeOf(data), stridesOf(broadcast));
      if (op.getWindow() && (*op.getWindow())[k] != -1)
        axis.window = coordinates(tile::shapeOf(data), (*op.getWindow())[k]);
      if (ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
          !shape.empty() && shape.back() > 1)
        moving.push_back(k);
    }
    if (mask.empty() && !op.getWindow() && moving.size() == 1)
      rowLength = tile::shapeOf(data).back();
  }

  /// Null if the element is masked, or outside the tensor. The index on `skipped` counts as 0.
  std::byte *of(size_t element, const void *skipped = nullptr) const {
    if (!mask.empty() && !mask[element])
      return nullptr;
    uint64_t offset = 0;
    for (const Axis &axis : axes) {
      uint64_t index = &axis == skipped ? 0 : *axis.indexOf(element);
      if (!axis.window.empty())
        index += axis.window[element];
      if (Cell(index) < 0 || Cell(index) >= axis.extent[0])
        return nullptr;
      offset += index * axis.stride;
    }
    return base + int64_t(offset * bytes);
  }

  /// Calls `visit(element, of(element))` for `count` elements of type `Raw`, a row at a time where
  /// only one index changes along it.
  template <typename Raw, typename Visit>
  void forEach(size_t count, Visit visit) const {
    if (rowLength == 0) {
      for (size_t i = 0; i < count; ++i)
        visit(i, of(i));
      return;
    }
    const Axis &axis = axes[moving[0]];
    uint64_t extent = axis.extent[0], step = axis.stride * sizeof(Raw);
    for (size_t start = 0, length = rowLength; start < count; start += length) {
      std::byte *row = of(start, &axis);
      const Cell *indices = axis.indexOf(start);
      for (size_t i = 0; i < length; ++i) {
        uint64_t index = indices[i];
        visit(start + i, row && index < extent ? row + int64_t(index * step) : nullptr);
      }
    }
  }

  size_t bytes;

private:
  struct Axis {
    Cells index, extent;
    int64_t stride;
    std::vector<int64_t> window;
    std::vector<int64_t> from; ///< If `index` is yet to be broadcast, each element's place in it.

    const Cell *indexOf(size_t element) const {
      return &index[index.size() == 1 ? 0 : from.empty() ? element : from[element]];
    }
  };

  std::byte *base;
  Cells mask;
  std::vector<Axis> axes;
  std::vector<size_t> moving; ///< The axes whose index may change along a row of the tile.
  size_t rowLength = 0;
};

template <typename Raw>
Step loadAs(Machine &machine, tile::LoadOp op) {
  return
      [addresses = Addresses(machine, op, op.getType()), format = Format(op.getType()),
       other = op.getOther() ? machine.cells(op.getOther()) : Cells(), result = machine.cells(op)] {
        addresses.forEach<Raw>(result.size(), [=](size_t i, const std::byte *address) {
          Raw raw = 0;
          if (address)
            std::memcpy(&raw, address, sizeof(raw));
          else if (!other.empty())
            raw = other[i];
          result[i] = format.isFloat ? Cell(raw) : Cell(std::make_signed_t<Raw>(raw));
        });
      };
}

/// Whether `use` is one of the indices of a load.
bool isLoadIndex(OpOperand &use) {
  auto load = dyn_cast<tile::LoadOp>(use.getOwner());
  return load && use.get() != load.getMask() && use.get() != load.getOther();
}

/// What an atomic leaves in an element. Sign extension keeps the unsigned order.
Cell updated(arith::AtomicRMWKind kind, Format format, Cell old, Cell value) {
  using enum arith::AtomicRMWKind;
  switch (kind) {
  case addf:
    return format.encode(format.decode(old) + format.decode(value));
  case maximumf:
    return format.encode(maximum(format.decode(old), format.decode(value)));
  case minimumf:
    return format.encode(minimum(format.decode(old), format.decode(value)));
  case addi:
    return Cell(uint64_t(old) + uint64_t(value));
  case maxs:
    return std::max(old, value);
  case mins:
    return std::min(old, value);
  case maxu:
    return Cell(std::max<uint64_t>(old, value));
  case minu:
    return Cell(std::min<uint64_t>(old, value));
  case andi:
    return old & value;
  case ori:
    return old | value;
  case xori:
    return old ^ value;
  default:
    return value;
  }
}

/// Programs run one after another, so every update is atomic and every order holds.
Step atomic(Machine &machine, tile::AtomicOp op) {
  return [addresses = Addresses(machine, op, op.getType()), format = Format(op.getType()),
          kind = op.getKind(), value = machine.cells(op.getValue()),
          expected = op.getExpected() ? machine.cells(op.getExpected()) : Cells(),
          result = machine.cells(op)] {
    for (size_t i = 0; i < result.size(); ++i) {
      uint64_t raw = 0;
      std::byte *address = addresses.of(i);
      if (address)
        std::memcpy(&raw, address, addresses.bytes);
      result[i] = format.wrap(raw);
      if (address && (expected.empty() || expected[i] == result[i])) {
        Cell next = updated(kind, format, result[i], value[i]);
        std::memcpy(address, &next, addresses.bytes);
      }
    }
  };
}

/// Tells the rounds of a loop which elements `op` is about to use.
void announce(Machine &machine, auto op, Value data, Rounds::Use use) {
  Addresses addresses(machine, op, data.getType());
  for (size_t i = 0, count = machine.cells(data).size(); i < count; ++i)
    if (const std::byte *address = addresses.of(i))
      machine.rounds->touch(op, address, use);
}

} // namespace

Step compileAccess(Machine &machine, Operation *op) {
  if (machine.rounds)
    TypeSwitch<Operation *>(op)
        .Case([&](tile::LoadOp load) { announce(machine, load, load, Rounds::Use::Read); })
        .Case([&](tile::StoreOp each) {
          announce(machine, each, each.getValue(), Rounds::Use::Write);
        })
        .Case([&](tile::AtomicOp each) { announce(machine, each, each, Rounds::Use::Atomic); });
  // Accesses look through a view, and through the broadcast of an index, to their operands.
  if (isa<tile::ViewOp>(op) ||
      (isa<tile::BroadcastOp>(op) && llvm::all_of(op->getUses(), isLoadIndex)))
    return [] {};
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    unsigned bits = Format(load.getType()).bits;
    return bits == 64   ? loadAs<uint64_t>(machine, load)
           : bits == 32 ? loadAs<uint32_t>(machine, load)
           : bits == 16 ? loadAs<uint16_t>(machine, load)
                        : loadAs<uint8_t>(machine, load);
  }
  if (auto store = dyn_cast<tile::StoreOp>(op))
    return [addresses = Addresses(machine, store, store.getValue().getType()),
            value = machine.cells(store.getValue())] {
      for (size_t i = 0; i < value.size(); ++i)
        if (std::byte *address = addresses.of(i))
          std::memcpy(address, &value[i], addresses.bytes);
    };
  if (auto update = dyn_cast<tile::AtomicOp>(op))
    return atomic(machine, update);
  return {};
}

} // namespace tilec::interpreter
