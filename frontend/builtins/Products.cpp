//===- Products.cpp - Matrix products -------------------------------------===//
#include "frontend/builtins/Builtin.h"

namespace tilec::frontend {
namespace {

/// Gives the operands of a product one type.
void unify(Emitter &emitter, Tile &left, Tile &right) {
  if (left.type == DType::F64 || right.type == DType::F64)
    for (Tile *operand : {&left, &right})
      *operand = emitter.weak.strengthen(*operand);
  if (left.type != right.type && left.isProduct != right.isProduct) {
    auto [result, other] = left.isProduct ? std::tie(left, right) : std::tie(right, left);
    if (isFloat(other.type))
      result = cast(emitter, result, other.type);
  }
  if (left.type != right.type && isFloat8(left.type) && isFloat8(right.type))
    for (Tile *operand : {&left, &right})
      *operand = cast(emitter, *operand, DType::F16);
}

/// Each operand has at least two axes. `both` describes them as the user gave them.
Tile multiply(Emitter &emitter, const Tile &left, Tile right, std::string_view precision,
              const std::string &both) {
  llvm::ArrayRef<int64_t> lhs = left.shape(), rhs = right.shape();
  if (lhs.back() != rhs.end()[-2]) {
    auto counted = [&](int64_t extent, const std::string &noun) {
      return tile::isNamed(extent) ? quote(spellExtents(extent, emitter.entry)) + " " + noun + "s"
                                   : count(extent, noun);
    };
    Shape wanted(rhs);
    wanted.end()[-2] = lhs.back();
    right = retype(emitter, right, wanted, Mistake::DotShape,
                   "this product pairs " + counted(lhs.back(), "column") + " with " +
                       counted(rhs.end()[-2], "row") + ": " + both);
  }
  if (emitter.inFunc()) {
    Shape wanted(right.shape());
    for (auto [own, other] :
         llvm::drop_begin(llvm::zip(llvm::reverse(wanted), llvm::reverse(lhs)), 2))
      own = own == 1 || other == 1 ? own : other;
    right = retype(emitter, right, wanted, Mistake::DotShape,
                   "this product's operands have different batches: " + both);
    rhs = right.shape();
  }

  DType type = isFloat(left.type) || bitsOf(left.type) == 64 ? widened(left.type) : DType::I32;
  // `tile.dot` widens integers by their sign.
  DType operands = isFloat(type) || isSigned(left.type) ? left.type : type;
  Shape batch = emitter.broadcastShape(lhs.drop_back(2), rhs.drop_back(2));
  auto batched = [&](mlir::Value value, llvm::ArrayRef<int64_t> matrix) {
    return emitter.broadcast(value, llvm::to_vector(llvm::concat<const int64_t>(batch, matrix)));
  };
  mlir::Value x = batched(cast(emitter, left, operands).ir, lhs.take_back(2));
  mlir::Value y = batched(cast(emitter, right, operands).ir, rhs.take_back(2));
  mlir::Value zeros = batched(emitter.constant(type, 0), {lhs.end()[-2], rhs.back()});
  mlir::StringAttr format;
  if (precision == "tf32" ? operands == DType::F32 : precision == "fast" && isFloat8(operands))
    format = emitter.builder.getStringAttr(precision);
  return Tile{type, emitter.create<tile::DotOp>(zeros.getType(), x, y, zeros, format)};
}

Value dot(Emitter &emitter, Arguments arguments) {
  const auto *precision = arguments[2].as<std::string>();
  if (!arguments[2].is<None>() &&
      !(precision && llvm::is_contained({"tf32", "tf32x3", "fast"}, *precision)))
    emitter.fail(Mistake::Call, R"(`precision` is "tf32", "tf32x3" or "fast")");
  // Full precision is within what "tf32x3" allows.
  return product(emitter, arguments[0], arguments[1], precision ? *precision : "");
}

constexpr Builtin table[] = {
    {"dot", "a, b, precision=", dot},
    {"einsum", "...", einsum},
};

} // namespace

llvm::ArrayRef<Builtin> productBuiltins() { return table; }

Tile product(Emitter &emitter, const Value &a, const Value &b, std::string_view precision) {
  Tile left = asTile(emitter, a), right = asTile(emitter, b);
  std::string both = describe(a) + " and " + describe(b);
  unify(emitter, left, right);
  if (left.type != right.type)
    emitter.fail(Mistake::Type, "a product takes operands of one type, not " + both);
  if (left.shape().empty() || right.shape().empty())
    emitter.fail(Mistake::DotShape,
                 "a product takes no scalars, and is given " + both + "; scale with `*`");
  bool isRow = left.shape().size() == 1, isColumn = right.shape().size() == 1;
  if (isRow)
    left.ir = emitter.reshape(left.ir, {1, left.shape()[0]});
  if (isColumn)
    right.ir = emitter.reshape(right.ir, {right.shape()[0], 1});
  Tile result = multiply(emitter, left, right, precision, both);
  Shape shape(result.shape());
  shape.erase(shape.end() - 1 - isRow, shape.end() - !isColumn);
  return {.type = result.type, .ir = emitter.reshape(result.ir, shape), .isProduct = true};
}

} // namespace tilec::frontend
