//===- Accesses.cpp - Interprets loads, stores and atomics ----------------===//
#include "dialects/tile/interpreter/Machine.h"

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
      Axis &axis = axes.emplace_back(machine.cells(index), machine.cells(view.getExtents()[k]),
                                     tensor.strides[k]);
      if (op.getWindow() && (*op.getWindow())[k] != -1)
        axis.window = coordinates(tile::shapeOf(data), (*op.getWindow())[k]);
    }
  }

  /// Null if the element is masked, or outside the tensor.
  std::byte *of(size_t element) const {
    if (!mask.empty() && !mask[element])
      return nullptr;
    uint64_t offset = 0;
    for (const Axis &axis : axes) {
      uint64_t index = axis.index[axis.index.size() == 1 ? 0 : element];
      if (!axis.window.empty())
        index += axis.window[element];
      if (Cell(index) < 0 || Cell(index) >= axis.extent[0])
        return nullptr;
      offset += index * axis.stride;
    }
    return base + int64_t(offset * bytes);
  }

  size_t bytes;

private:
  struct Axis {
    Cells index, extent;
    int64_t stride;
    std::vector<int64_t> window;
  };

  std::byte *base;
  Cells mask;
  std::vector<Axis> axes;
};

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

} // namespace

Step compileAccess(Machine &machine, Operation *op) {
  // Accesses look through a view to its operands.
  if (isa<tile::ViewOp>(op))
    return [] {};
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return [addresses = Addresses(machine, load, load.getType()), format = Format(load.getType()),
            other = load.getOther() ? machine.cells(load.getOther()) : Cells(),
            result = machine.cells(load)] {
      for (size_t i = 0; i < result.size(); ++i) {
        uint64_t raw = other.empty() ? 0 : other[i];
        if (const std::byte *address = addresses.of(i))
          std::memcpy(&raw, address, addresses.bytes);
        result[i] = format.wrap(raw);
      }
    };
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
