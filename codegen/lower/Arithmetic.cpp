//===- Arithmetic.cpp - Lowers elementwise ops, a register at a time ------===//
//
// Unless the kernel is precise, f32 exponentials, roots and quotients use the
// hardware's approximations. Nothing is fused here: see FuseMultiplies.cpp.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Division.h"
#include "codegen/lower/Hardware.h"
#include "codegen/lower/Integers.h"
#include "codegen/lower/Thread.h"
#include "dialects/tile/Rounding.h"
#include "passes/analysis/Facts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <map>
#include <numbers>

using namespace mlir;

namespace tilec::codegen {
namespace {

constexpr double log2e = std::numbers::log2e;

/// Calls `build` for each register of `operands`, once for each distinct set of inputs: a
/// broadcast repeats its registers, and so does whatever is computed from it.
Values mapRegisters(ArrayRef<Values> operands, function_ref<Value(ArrayRef<Value>)> build) {
  size_t count = 1;
  for (const Values &operand : operands)
    count = std::max(count, operand.size());
  std::map<SmallVector<void *, 3>, Value> known;
  Values results;
  for (size_t i = 0; i < count; ++i) {
    Values inputs;
    SmallVector<void *, 3> key;
    for (const Values &operand : operands) {
      inputs.push_back(operand[i % operand.size()]);
      key.push_back(inputs.back().getAsOpaquePointer());
    }
    Value &result = known[key];
    result = result ? result : build(inputs);
    results.push_back(result);
  }
  return results;
}

Value times(Builder &b, Value x, float factor) {
  return b.createOrFold<arith::MulFOp>(x, b.f32(factor));
}

Value exp2(Builder &b, Value x) { return b.f32Instruction("ex2.approx.ftz.f32", x); }

Values lowerScaledExp(Thread &thread, tile::ScaledExpOp op) {
  // Up to here, rounding `shift * log2(e)` costs the result less than 2^-15 of itself.
  constexpr float largestFusedShift = 256;
  Builder &b = thread.b;
  double toBinary = op.getBinary() ? 1 : log2e;
  Value given = thread.get(op.getScale())[0];
  std::optional<double> scale;
  if (APFloat known(0.0); matchPattern(op.getScale(), m_ConstantFloat(&known)))
    scale = op.getDivides() ? 1.0 / known.convertToFloat() : known.convertToFloat();
  Values sources = thread.get(op.getSource()), shifts = thread.get(op.getShift());
  SetVector<Value> distinct(llvm::from_range, shifts);
  // Where few elements share a shift, to test it and scale it costs more than to subtract it.
  if (2 * distinct.size() >= sources.size() && !op.getDivides())
    return mapRegisters({sources, shifts}, [&](ArrayRef<Value> in) {
      bool isExact = scale && APFloat(*scale).getExactInverse(nullptr);
      Value negated = arith::NegFOp::create(b, in[1]);
      Value difference =
          isExact ? Value(math::FmaOp::create(b, in[0], given, negated))
                  : arith::AddFOp::create(b, arith::MulFOp::create(b, in[0], given), negated);
      return exp2(b, times(b, difference, toBinary));
    });
  Int isLarge = b.boolean(false);
  for (Value shift : distinct)
    isLarge = isLarge | b.wrap(arith::CmpFOp::create(b, arith::CmpFPredicate::OGT,
                                                     math::AbsFOp::create(b, shift),
                                                     b.f32(largestFusedShift)));
  auto subtracted = [&] {
    Value inverse = scale ? b.f32(1 / *scale) : b.f32Instruction("rcp.approx.f32", given);
    Values all = mapRegisters({sources, shifts}, [&](ArrayRef<Value> in) {
      Value scaled = op.getDivides() ? Divisor(b, given).divide(in[0])
                                     : b.createOrFold<arith::MulFOp>(in[0], given);
      return b.createOrFold<arith::MulFOp>(arith::SubFOp::create(b, scaled, in[1]), inverse);
    });
    all.append(distinct.size(), b.f32(0));
    return all;
  };
  auto untouched = [&] { return llvm::to_vector(llvm::concat<const Value>(sources, distinct)); };
  Values chosen = b.choose(isLarge, subtracted, untouched);

  DenseMap<Value, Value> addends;
  for (auto [shift, left] : llvm::zip(distinct, llvm::drop_begin(chosen, sources.size())))
    addends[shift] = times(b, left, -toBinary);
  chosen.truncate(sources.size());
  Value factor = scale ? b.f32(*scale * toBinary) : times(b, given, toBinary);
  return mapRegisters({chosen, shifts}, [&](ArrayRef<Value> in) {
    return exp2(b, math::FmaOp::create(b, in[0], factor, addends[in[1]]));
  });
}

Values lowerRescale(Thread &thread, tile::RescaleOp op) {
  Builder &b = thread.b;
  Values sources = thread.get(op.getSource()), factors = thread.get(op.getFactor());
  auto anyFactor = [&](arith::CmpFPredicate predicate, float other) {
    Int found = b.boolean(false);
    for (Value factor : SetVector<Value>(llvm::from_range, factors))
      found = found | b.wrap(arith::CmpFOp::create(b, predicate, factor, b.f32(other)));
    return found;
  };
  auto unchanged = [&] { return sources; };
  auto cleared = [&] {
    return mapRegisters({sources, factors}, [&](ArrayRef<Value> in) {
      Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, in[1], b.f32(0));
      return arith::SelectOp::create(b, isZero, b.f32(0), in[0]);
    });
  };
  auto scaled = [&] {
    Values finite = op.getClears()
                        ? b.choose(anyFactor(arith::CmpFPredicate::OEQ, 0), cleared, unchanged)
                        : sources;
    return mapRegisters({finite, factors},
                        [&](ArrayRef<Value> in) { return arith::MulFOp::create(b, in[0], in[1]); });
  };
  return b.choose(hardware::anyLane(b, anyFactor(arith::CmpFPredicate::UNE, 1)), scaled, unchanged);
}

/// Whether `op` rounds to `bf16`s that are both computed with and used as they are. LLVM would then
/// make them one by one, in the unit for exponentials.
bool roundsInPairs(Operation *op) {
  return isa<arith::TruncFOp>(op) && getElementTypeOrSelf(op->getOperand(0)).isF32() &&
         getElementTypeOrSelf(op->getResult(0)).isBF16() && !op->hasOneUse() &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<arith::ExtFOp>);
}

/// The instructions convert two elements at a time.
Values convertPairs(Thread &thread, Operation *op) {
  Builder &b = thread.b;
  auto f8 = op->getAttrOfType<StringAttr>("format");
  std::string format = f8 ? f8.str() : "bf16";
  Values sources = thread.get(op->getOperand(0));
  SetVector<Value> distinct(llvm::from_range, sources);
  DenseMap<Value, Value> converted;
  for (size_t first = 0; first < distinct.size(); first += 2) {
    Values pair{distinct[first], distinct[std::min(first + 1, distinct.size() - 1)]};
    Values word =
        isa<sm::WidenF8Op>(op)
            ? b.ptx(Builder::Purity::Pure, "cvt.rn.f16x2." + format + "x2 $0, $1;", b.getI32Type(),
                    b.pack(pair))
            : b.ptx(Builder::Purity::Pure,
                    (f8 ? "cvt.rn.satfinite." : "cvt.rn.") + format + "x2.f32 $0, $2, $1;",
                    b.getIntegerType(f8 ? 16 : 32), pair);
    for (auto [from, to] :
         llvm::zip(pair, b.unpack(word, getElementTypeOrSelf(op->getResult(0)), 2)))
      converted.try_emplace(from, to);
  }
  return llvm::map_to_vector(sources, [&](Value source) { return converted[source]; });
}

/// `1 - erf(|x|)` is within 2e-5 of its size, plus 1e-7. The coefficients are a minimax fit of its
/// logarithm, which falls for ever, so no input needs clamping.
Value roughErf(Builder &b, Value x) {
  Value size = b.f32Instruction("abs.f32", x), sum = b.f32(-0.0024081815);
  for (float coefficient : {0.02704261F, -0.14456664F, -0.9210652F, -1.6274009F})
    sum = math::FmaOp::create(b, sum, size, b.f32(coefficient));
  Value tail = exp2(b, arith::MulFOp::create(b, sum, size));
  return b.f32Instruction("copysign.f32", {x, arith::SubFOp::create(b, b.f32(1), tail)});
}

/// The registers of `op` by the hardware's approximations, or none if it has no such form.
Values approximate(Thread &thread, Operation *op, ArrayRef<Values> operands) {
  Builder &b = thread.b;
  auto instruction = [&](StringRef name, ArrayRef<Values> inputs) {
    return mapRegisters(inputs, [&](ArrayRef<Value> in) { return b.f32Instruction(name, in); });
  };
  if (isa<math::ExpOp, math::Exp2Op>(op))
    return mapRegisters(operands, [&](ArrayRef<Value> in) {
      return exp2(b, times(b, in[0], isa<math::ExpOp>(op) ? log2e : 1));
    });
  if (isa<math::SqrtOp, math::RsqrtOp>(op))
    return instruction(isa<math::SqrtOp>(op) ? "sqrt.approx.f32" : "rsqrt.approx.f32", operands);
  if (isa<math::ErfOp>(op) && tile::hasFlag(op, arith::FastMathFlags::afn))
    return mapRegisters(operands, [&](ArrayRef<Value> in) { return roughErf(b, in[0]); });
  if (!isa<arith::DivFOp>(op))
    return {};
  if (!tile::hasFlag(op, arith::FastMathFlags::arcp)) {
    DenseMap<Value, Divisor> divisors;
    return mapRegisters(operands, [&](ArrayRef<Value> in) {
      return divisors.try_emplace(in[1], b, in[1]).first->second.divide(in[0]);
    });
  }
  if (matchPattern(operands[0][0], m_OneFloat()) && llvm::all_equal(operands[0]))
    return instruction("rcp.approx.ftz.f32", operands[1]);
  // These two give the same bits, but for a divisor at either end of the range.
  if (DenseSet<Value>(llvm::from_range, operands[1]).size() == operands[1].size())
    return instruction("div.full.f32", operands);
  return mapRegisters({operands[0], instruction("rcp.approx.f32", operands[1])},
                      [&](ArrayRef<Value> in) { return arith::MulFOp::create(b, in[0], in[1]); });
}

/// `op` on single registers, rounded as IEEE 754 says.
Value buildScalar(Builder &b, OpResult result, ArrayRef<Value> inputs) {
  // A lone `bf16` is made in the unit for exponentials, but a pair at four times the rate. With a
  // zero in its lower half, the pair is the `f32` already.
  if (auto rounded = inputs[0].getDefiningOp<arith::TruncFOp>();
      rounded && isa<arith::ExtFOp>(result.getOwner()) &&
      result.getOwner()->getOperand(0).hasOneUse() && rounded.getType().isBF16() &&
      rounded.getIn().getType().isF32() && getElementTypeOrSelf(result).isF32())
    return b.bitcast(b.ptx(Builder::Purity::Pure, "cvt.rn.bf16x2.f32 $0, $1, $2;", b.getI32Type(),
                           {rounded.getIn(), b.f32(0)})[0],
                     b.getF32Type());
  // LLVM would flip the bit of a word that was loaded, where ptxas negates an operand for free.
  if (isa<arith::NegFOp>(result.getOwner()) && inputs[0].getType().isF32() &&
      inputs[0].getDefiningOp<LLVM::BitcastOp>())
    return b.f32Instruction("neg.f32", inputs);
  if (isa<math::RsqrtOp>(result.getOwner()) && inputs[0].getType().isF32())
    return arith::DivFOp::create(b, b.f32(1), math::SqrtOp::create(b, inputs[0]));
  Operation *scalar = b.clone(*result.getOwner());
  scalar->setOperands(inputs);
  if (isa<arith::MulFOp, arith::DivFOp, math::ExpOp, math::Exp2Op, math::ErfOp>(scalar))
    scalar->setAttr("fastmath", b.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::none));
  for (Value each : scalar->getResults())
    each.setType(getElementTypeOrSelf(each));
  return scalar->getResult(result.getResultNumber());
}

} // namespace

bool lowerArithmetic(Thread &thread, Operation *op) {
  Builder &b = thread.b;
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    thread.set(constant, {b.constant(constant.getValue())});
    return true;
  }
  if (auto exp = dyn_cast<tile::ScaledExpOp>(op)) {
    thread.set(exp, lowerScaledExp(thread, exp));
    return true;
  }
  if (auto rescale = dyn_cast<tile::RescaleOp>(op)) {
    thread.set(rescale, lowerRescale(thread, rescale));
    return true;
  }
  if (isa<sm::WidenF8Op, sm::NarrowF8Op>(op) || roundsInPairs(op)) {
    thread.set(op->getResult(0), convertPairs(thread, op));
    return true;
  }
  if (!op->hasTrait<OpTrait::Elementwise>())
    return false;

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return thread.get(v); });
  for (OpResult result : op->getResults()) {
    Values registers;
    if (ScalarBuilder cheaper = cheaperFormOf(b, op))
      registers = mapRegisters(operands, cheaper);
    else if (getElementTypeOrSelf(result).isF32() && !isPrecise(op))
      registers = approximate(thread, op, operands);
    if (registers.empty())
      registers = mapRegisters(
          operands, [&](ArrayRef<Value> inputs) { return buildScalar(b, result, inputs); });
    thread.set(result, registers);
  }
  return true;
}

} // namespace tilec::codegen
