//===- Tiles.cpp - Interprets shape ops, reductions, scans and products ---===//
#include "interpreter/Machine.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

using tile::shapeOf;

SmallVector<int64_t> rowMajorStrides(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(llvm::product_of(shape.drop_front(axis + 1)));
  return strides;
}

/// Reads the op's source as if it had the result's shape and these strides.
Step restride(Machine &machine, Operation *op, ArrayRef<int64_t> strides) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0).getType());
  // Rows that stay as they are move whole.
  size_t whole = !strides.empty() && strides.back() == 1, run = whole ? shape.back() : 1;
  return [run, source = machine.cells(op->getOperand(0)), result = machine.cells(op->getResult(0)),
          from = offsets(shape.drop_back(whole), strides.drop_back(whole))] {
    for (size_t i = 0; i < from.size(); ++i)
      if (run == 1)
        result[i] = source[from[i]];
      else
        std::copy_n(source.data() + from[i], run, result.data() + i * run);
  };
}

/// Finds the elements of a tile that the indices of a gather or a scatter name.
class Places {
public:
  Places(Machine &machine, ValueRange values, Type tile) : shape(shapeOf(tile)) {
    for (Value index : values)
      indices.push_back(machine.cells(index));
  }

  /// Nothing, if it is outside the tile.
  std::optional<size_t> operator[](size_t i) const {
    uint64_t offset = 0;
    for (auto [index, extent] : llvm::zip_equal(indices, shape)) {
      Cell position = index[index.size() == 1 ? 0 : i];
      if (position < 0 || position >= extent)
        return std::nullopt;
      offset = offset * extent + position;
    }
    return offset;
  }

private:
  ArrayRef<int64_t> shape;
  std::vector<Cells> indices;
};

Step gather(Machine &machine, tile::GatherOp op) {
  return [places = Places(machine, op.getIndices(), op.getSource().getType()),
          source = machine.cells(op.getSource()), result = machine.cells(op)] {
    for (size_t i = 0; i < result.size(); ++i) {
      std::optional<size_t> place = places[i];
      result[i] = place ? source[*place] : 0;
    }
  };
}

Step scatter(Machine &machine, tile::ScatterOp op) {
  return [places = Places(machine, op.getIndices(), op.getType()), format = Format(op.getType()),
          values = machine.cells(op.getValues()), result = machine.cells(op)] {
    std::vector<double> sums(result.size());
    for (size_t i = 0; i < values.size(); ++i)
      if (std::optional<size_t> place = places[i])
        sums[*place] += format.decode(values[i]);
    llvm::transform(sums, result.begin(), [&](double sum) { return format.encode(sum); });
  };
}

/// Folds along the axis in a `Total`, which for floats is `double` so that order hardly matters.
template <typename Total, typename Combine>
Step reduceWith(Machine &machine, tile::ReduceOp op, Combine combine) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource().getType());
  size_t length = shape[op.getAxis()], stride = rowMajorStrides(shape)[op.getAxis()];
  return [=, format = Format(op.getType()), source = machine.cells(op.getSource()),
          result = machine.cells(op)] {
    constexpr bool real = std::is_floating_point_v<Total>;
    for (size_t i = 0; i < result.size(); ++i) {
      Cells line = source.subspan(i / stride * stride * length + i % stride);
      auto fold = [&](auto read) {
        auto total = Total(read(line[0]));
        for (size_t k = 1; k < length; ++k)
          total = combine(total, Total(read(line[k * stride])));
        return total;
      };
      Total total = !real               ? fold(std::identity())
                    : format.isSingle() ? fold([](Cell cell) { return SingleFormat::decode(cell); })
                                        : fold([&](Cell cell) { return format.decode(cell); });
      result[i] = real ? format.encode(double(total)) : format.wrap(uint64_t(total));
    }
  };
}

Step reduce(Machine &machine, tile::ReduceOp op) {
  using enum arith::AtomicRMWKind;
  if (shapeOf(op.getSource().getType())[op.getAxis()] == 0) {
    OpBuilder builder(op.getContext());
    TypedAttr identity = arith::getIdentityValueAttr(
        op.getKind(), getElementTypeOrSelf(op.getType()), builder, op.getLoc());
    auto real = dyn_cast<FloatAttr>(identity);
    APInt bits = real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(identity).getValue();
    std::ranges::fill(machine.cells(op), Format(op.getType()).wrap(bits.getZExtValue()));
    return [] {};
  }
  // Sign extension keeps the unsigned order, so cells compare as their elements do.
  switch (op.getKind()) {
  case addf:
    return reduceWith<double>(machine, op, std::plus());
  case mulf:
    return reduceWith<double>(machine, op, std::multiplies());
  case maximumf:
    return reduceWith<double>(machine, op, maximum);
  case minimumf:
    return reduceWith<double>(machine, op, minimum);
  case addi:
    return reduceWith<uint64_t>(machine, op, std::plus());
  case muli:
    return reduceWith<uint64_t>(machine, op, std::multiplies());
  case maxs:
    return reduceWith<int64_t>(machine, op, std::ranges::max);
  case mins:
    return reduceWith<int64_t>(machine, op, std::ranges::min);
  case maxu:
    return reduceWith<uint64_t>(machine, op, std::ranges::max);
  case minu:
    return reduceWith<uint64_t>(machine, op, std::ranges::min);
  case andi:
    return reduceWith<uint64_t>(machine, op, std::bit_and());
  case ori:
    return reduceWith<uint64_t>(machine, op, std::bit_or());
  default:
    return {};
  }
}

/// Combines in a tree, up and then down, so that rounding grows only with the length's logarithm.
Step scan(Machine &machine, tile::ScanOp op) {
  auto cellsOf = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return machine.cells(value); });
  };
  ArrayRef<int64_t> shape = shapeOf(op.getType(0));
  size_t length = shape[op.getAxis()], stride = rowMajorStrides(shape)[op.getAxis()];
  Block &block = *op.getBody();
  return [=, reverse = op.getReverse(), body = machine.compile(block),
          sources = cellsOf(op.getSources()), results = cellsOf(op.getResults()),
          arguments = cellsOf(block.getArguments()),
          yields = cellsOf(block.getTerminator()->getOperands())] {
    for (auto [source, result] : llvm::zip_equal(sources, results))
      llvm::copy(source, result.begin());
    // Every other `distance` from `first` on, an element takes in the one that far before it.
    auto sweep = [&](size_t first, size_t distance) {
      for (size_t line = 0; line < results[0].size() / length; ++line)
        for (size_t k = first; k < length; k += 2 * distance) {
          auto at = [&](size_t i) {
            return (line / stride * length + (reverse ? length - 1 - i : i)) * stride +
                   line % stride;
          };
          for (auto [i, result] : llvm::enumerate(results)) {
            arguments[i][0] = result[at(k - distance)];
            arguments[results.size() + i][0] = result[at(k)];
          }
          body();
          for (auto [result, yield] : llvm::zip_equal(results, yields))
            result[at(k)] = yield[0];
        }
    };
    size_t distance = 1;
    for (; distance < length; distance *= 2)
      sweep(2 * distance - 1, distance);
    while ((distance /= 2) > 0)
      sweep(3 * distance - 1, distance);
  };
}

template <typename Total>
Step dot(Machine &machine, tile::DotOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  size_t rows = shape.end()[-2], columns = shape.back();
  size_t depth = shapeOf(op.getLhs().getType()).back();
  return [=, narrow = Format(op.getLhs().getType()), wide = Format(op.getType()),
          lhs = machine.cells(op.getLhs()), rhs = machine.cells(op.getRhs()),
          acc = machine.cells(op.getAcc()), result = machine.cells(op)] {
    constexpr bool real = std::is_floating_point_v<Total>;
    auto decoded = [](Cells cells, Format format) {
      std::vector<Total> values(cells.size());
      for (size_t i = 0; i < cells.size(); ++i)
        values[i] = real ? Total(format.decode(cells[i])) : Total(cells[i]);
      return values;
    };
    std::vector<Total> a = decoded(lhs, narrow), b = decoded(rhs, narrow), c = decoded(acc, wide);
    for (size_t row = 0; row * columns < c.size(); ++row) {
      stopIfInterrupted();
      for (size_t k = 0; k < depth; ++k) {
        Total factor = a[row * depth + k], *sums = &c[row * columns];
        const Total *terms = &b[(row / rows * depth + k) * columns];
        for (size_t column = 0; column < columns; ++column)
          sums[column] += factor * terms[column];
      }
    }
    for (size_t i = 0; i < c.size(); ++i)
      result[i] = real ? wide.encode(double(c[i])) : wide.wrap(uint64_t(c[i]));
  };
}

} // namespace

std::vector<int64_t> offsets(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  std::vector<int64_t> result = {0};
  for (auto [extent, stride] : llvm::zip_equal(shape, strides))
    for (int64_t outer : std::exchange(result, {}))
      for (int64_t i = 0; i < extent; ++i)
        result.push_back(outer + i * stride);
  return result;
}

std::vector<int64_t> coordinates(ArrayRef<int64_t> shape, int axis) {
  SmallVector<int64_t> strides(shape.size());
  strides[axis] = 1;
  return offsets(shape, strides);
}

SmallVector<int64_t> stridesOf(tile::BroadcastOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource().getType());
  SmallVector<int64_t> strides = rowMajorStrides(shape);
  for (auto [stride, extent] : llvm::zip_equal(strides, shape))
    stride = extent == 1 ? 0 : stride;
  return strides;
}

Step compileTileOp(Machine &machine, Operation *operation) {
  return TypeSwitch<Operation *, Step>(operation)
      .Case([&](tile::ProgramIdOp op) -> Step {
        return
            [&id = machine.program[op.getAxis()], result = machine.cells(op)] { result[0] = id; };
      })
      .Case([&](tile::NumProgramsOp op) -> Step {
        machine.cells(op)[0] = machine.grid[op.getAxis()];
        return [] {};
      })
      .Case([&](tile::IotaOp op) -> Step {
        llvm::copy(coordinates(shapeOf(op.getType()), op.getAxis()), machine.cells(op).begin());
        return [] {};
      })
      .Case([&](tile::SplatOp op) -> Step {
        return [source = machine.cells(op.getSource()), result = machine.cells(op)] {
          std::ranges::fill(result, source[0]);
        };
      })
      .Case([&](tile::ReshapeOp op) {
        return restride(machine, op, rowMajorStrides(shapeOf(op.getType())));
      })
      .Case([&](tile::BroadcastOp op) { return restride(machine, op, stridesOf(op)); })
      .Case([&](tile::PermuteOp op) {
        SmallVector<int64_t> strides = rowMajorStrides(shapeOf(op.getSource().getType()));
        return restride(machine, op, llvm::map_to_vector(op.getOrder(), [&](int axis) {
                          return strides[axis];
                        }));
      })
      .Case([&](tile::GatherOp op) { return gather(machine, op); })
      .Case([&](tile::ScatterOp op) { return scatter(machine, op); })
      .Case([&](tile::ReduceOp op) { return reduce(machine, op); })
      .Case([&](tile::ScanOp op) { return scan(machine, op); })
      .Case([&](tile::DotOp op) {
        return Format(op.getType()).isFloat ? dot<double>(machine, op) : dot<uint64_t>(machine, op);
      })
      .Default([](Operation *) { return Step(); });
}

} // namespace tilec::interpreter
