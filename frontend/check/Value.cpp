//===- Value.cpp - What an expression stands for --------------------------===//
#include "frontend/check/Value.h"

#include "dialects/tile/Entries.h"
#include "frontend/builtins/Builtin.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {

llvm::ArrayRef<int64_t> Tile::shape() const { return tile::shapeOf(ir.getType()); }

DType Value::type() const { return is<Tile>() ? as<Tile>()->type : as<Number>()->defaultType(); }

llvm::ArrayRef<int64_t> Value::shape() const {
  return is<Tile>() ? as<Tile>()->shape() : llvm::ArrayRef<int64_t>();
}

std::optional<Number> Value::constant() const {
  if (is<Number>())
    return *as<Number>();
  mlir::Attribute attribute;
  if (!is<Tile>() || !mlir::matchPattern(as<Tile>()->ir, mlir::m_Constant(&attribute)))
    return std::nullopt;
  if (auto real = mlir::dyn_cast<mlir::FloatAttr>(attribute))
    return Number{real.getValueAsDouble()};
  llvm::APInt bits = mlir::cast<mlir::IntegerAttr>(attribute).getValue();
  if (type() == DType::Bool)
    return Number{bits.isOne()};
  return Number{isSigned(type()) ? Wide{bits.getSExtValue()} : Wide{bits.getZExtValue()}};
}

bool sameConstant(const Value &a, const Value &b) {
  auto both = [&]<typename T>(T *) { return a.is<T>() && b.is<T>() && *a.as<T>() == *b.as<T>(); };
  return std::apply([&](auto *...kinds) { return (both(kinds) || ...); },
                    std::tuple<None *, DType *, std::string *, const Tensor **, const Item **,
                               const Builtin **>());
}

std::string quote(DType type) { return quote(type == DType::I64 ? "int" : nameOf(type)); }

std::string spellExtents(llvm::ArrayRef<int64_t> shape, mlir::Block *block) {
  mlir::ArrayAttr names;
  for (mlir::Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (auto func = mlir::dyn_cast<tile::FuncOp>(op))
      names = func.getExtentsAttr();
  auto text = [&](int64_t extent) {
    return names && tile::isNamed(extent)
               ? tile::Record<manifest::Extent>::read(names[-1 - extent])->text
               : std::to_string(extent);
  };
  return llvm::join(llvm::map_range(shape, text), ", ");
}

std::string describe(const Value &value) {
  if (const auto *number = value.as<Number>())
    return quote(number->spell());
  if (const auto *tile = value.as<Tile>()) {
    std::string name = quote(tile->type);
    if (tile->shape().empty())
      return name;
    std::string extents = spellExtents(tile->shape(), mlir::Value(tile->ir).getParentBlock());
    return name.insert(name.size() - 1, "[" + extents + "]");
  }
  if (const auto *type = value.as<DType>())
    return "the type " + quote(*type);
  if (const auto *tuple = value.as<Tuple>())
    return "a tuple of " + count(tuple->size(), "value");
  if (const auto *tensor = value.as<const Tensor *>())
    return "the tensor " + quote((*tensor)->name);
  if (const auto *item = value.as<const Item *>())
    return ((*item)->kind == Item::Kind::Helper ? "the helper " : "the entry ") +
           quote((*item)->name);
  if (const auto *builtin = value.as<const Builtin *>())
    return "the built-in " + quote((*builtin)->name);
  return value.is<std::string>() ? "a string" : "`None`";
}

std::string count(size_t number, std::string_view noun, std::string_view plural) {
  std::string word(number == 1 || plural.empty() ? noun : plural);
  return std::to_string(number) + " " + word + (number != 1 && plural.empty() ? "s" : "");
}

} // namespace tilec::frontend
