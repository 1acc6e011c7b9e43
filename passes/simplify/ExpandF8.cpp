//===- ExpandF8.cpp - Turn 8-bit floats into bytes ------------------------===//
//
// A program can only move, convert and multiply them, so each becomes an i8. A
// conversion is an instruction where the target has one, and else integer arithmetic.
// `wgmma` multiplies the bytes as they are. It sums in fewer bits than an f32's, so
// unless the product is "fast" it is told to promote its sums.
// Other products, and all under --precise, take f16, which holds every value exactly.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/TensorCores.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_EXPANDF8
#include "passes/Passes.h.inc"

namespace {

bool isF8(Type type) { return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type)); }

StringRef formatOf(Type type) {
  return isa<Float8E5M2Type>(getElementTypeOrSelf(type)) ? "e5m2" : "e4m3";
}

/// Elementwise arithmetic on scalars, or on tiles of one shape.
class Converter {
public:
  Converter(Operation *before, Value like)
      : b(before->getLoc(), before), like(like.getType()),
        isNative(sm::targetOf(before).code.convertsF8) {}

  Value widen(Value source, Type element) {
    Value byte = to<arith::BitcastOp>(source, b.getI8Type()), wide;
    if (isNative) {
      wide = sm::WidenF8Op::create(b, typeOf(b.getF16Type()), byte, formatOf(source.getType()));
      if (element.isF16())
        return wide;
      wide = to<arith::ExtFOp>(wide, b.getF32Type());
    } else {
      wide = widenByArithmetic(byte, isa<Float8E4M3FNType>(getElementTypeOrSelf(source)));
    }
    return element.isF32()   ? wide
           : element.isF64() ? to<arith::ExtFOp>(wide, element)
                             : to<arith::TruncFOp>(wide, element);
  }

  /// Rounds an f32, or a narrower float, to nearest even, and saturates.
  Value narrow(Value source, FloatType element) {
    if (!getElementTypeOrSelf(source).isF32()) // Folding can take the frontend's widening away.
      source = to<arith::ExtFOp>(source, b.getF32Type());
    Value byte = isNative
                     ? sm::NarrowF8Op::create(b, typeOf(b.getI8Type()), source, formatOf(element))
                     : narrowByArithmetic(source, element.getFloatSemantics());
    return to<arith::BitcastOp>(byte, element);
  }

private:
  Value widenByArithmetic(Value byte, bool isE4m3) {
    byte = to<arith::ExtUIOp>(byte, b.getI32Type());
    auto asHalf = [&](Value bits) {
      Value half = to<arith::BitcastOp>(to<arith::TruncIOp>(bits, b.getI16Type()), b.getF16Type());
      return to<arith::ExtFOp>(half, b.getF32Type());
    };
    Value wide = asHalf(with<arith::ShLIOp>(byte, 8)); // An e5m2 is the top of an f16.
    if (isE4m3) {
      Value size = with<arith::AndIOp>(byte, 0x7f);
      Value sign = with<arith::ShLIOp>(with<arith::AndIOp>(byte, 0x80), 8);
      // Its exponent's bias is 8 less than an f16's.
      wide = asHalf(arith::OrIOp::create(b, sign, with<arith::ShLIOp>(size, 7)));
      wide = arith::MulFOp::create(b, wide, real(256));
      Value isNan = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, size, integer(0x7f));
      wide = arith::SelectOp::create(b, isNan, real(NAN), wide);
    }
    return wide;
  }

  Value narrowByArithmetic(Value source, const llvm::fltSemantics &format) {
    int fraction = APFloat::semanticsPrecision(format) - 1;
    int lowest = 127 + APFloat::semanticsMinExponent(format);
    Type i32 = b.getI32Type(), f32 = b.getF32Type();
    Value bits = to<arith::BitcastOp>(source, i32), size = with<arith::AndIOp>(bits, INT32_MAX);
    Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, source, source);
    size = with<arith::MinUIOp>(
        size, llvm::bit_cast<int32_t>(APFloat::getLargest(format).convertToFloat()));
    Value exponent = with<arith::MaxUIOp>(with<arith::ShRUIOp>(size, 23), lowest);
    // Adding a number whose last place is the result's makes the adder do the rounding.
    Value large = with<arith::ShLIOp>(with<arith::AddIOp>(exponent, 23 - fraction), 23);
    Value sum =
        arith::AddFOp::create(b, to<arith::BitcastOp>(size, f32), to<arith::BitcastOp>(large, f32));
    Value places = arith::SubIOp::create(b, to<arith::BitcastOp>(sum, i32), large);
    Value code = with<arith::ShLIOp>(with<arith::SubIOp>(exponent, lowest), fraction);
    code = arith::OrIOp::create(b, arith::AddIOp::create(b, code, places),
                                with<arith::AndIOp>(with<arith::ShRUIOp>(bits, 24), 0x80));
    code = arith::SelectOp::create(b, isNan, integer(0x7f), code);
    return to<arith::TruncIOp>(code, b.getI8Type());
  }

  Type typeOf(Type element) const {
    auto tile = dyn_cast<RankedTensorType>(like);
    return tile ? tile.clone(element) : element;
  }
  Value constant(TypedAttr value) {
    Value scalar = arith::ConstantOp::create(b, value);
    return isa<TensorType>(like) ? tile::SplatOp::create(b, typeOf(value.getType()), scalar)
                                 : scalar;
  }
  Value integer(int32_t value) { return constant(b.getI32IntegerAttr(value)); }
  Value real(float value) { return constant(b.getF32FloatAttr(value)); }
  template <typename Op>
  Value with(Value value, int32_t operand) {
    return Op::create(b, value, integer(operand));
  }
  template <typename Op>
  Value to(Value value, Type element) {
    return Op::create(b, typeOf(element), value);
  }

  ImplicitLocOpBuilder b;
  Type like;
  bool isNative;
};

void expandProduct(tile::DotOp dot) {
  bool isFast = dot.getFormat() == "fast";
  dot.setFormat(formatOf(dot.getLhs().getType()));
  if (fitsWgmma(dot) && !isPrecise(dot))
    return dot.setPromotes(!isFast);
  dot.removeFormatAttr();
  for (OpOperand &operand : dot->getOpOperands().drop_back())
    operand.set(Converter(dot, operand.get()).widen(operand.get(), Builder(dot).getF16Type()));
}

void expand(Operation *op) {
  if (auto dot = dyn_cast<tile::DotOp>(op); dot && isF8(dot.getLhs().getType()))
    expandProduct(dot);
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return;
  Value source = op->getOperand(0), result = op->getResult(0);
  auto element = cast<FloatType>(getElementTypeOrSelf(result));
  if (!isF8(source.getType()) && !isF8(element))
    return;
  Converter converter(op, source);
  result.replaceAllUsesWith(isF8(element) ? converter.narrow(source, element)
                                          : converter.widen(source, element));
  op->erase();
}

struct ExpandF8 : impl::ExpandF8Base<ExpandF8> {
  void runOnOperation() override {
    getOperation().walk(expand);
    Type byte = IntegerType::get(&getContext(), 8);
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](FloatType type) -> Type { return isF8(type) ? byte : type; });
    replacer.addReplacement([&](FloatAttr value) -> std::pair<Attribute, WalkResult> {
      if (!isF8(value.getType()))
        return {value, WalkResult::skip()};
      return {IntegerAttr::get(byte, value.getValue().bitcastToAPInt()), WalkResult::skip()};
    });
    replacer.recursivelyReplaceElementsIn(getOperation(), /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false, /*replaceTypes=*/true);
  }
};

} // namespace
} // namespace tilec
