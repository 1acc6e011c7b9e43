//===- Levels.cpp - Cheap ways from quantised weights to floats -----------===//
//
// A weight's *level* is a few bits of a word, plus a constant. Where they stand, those bits
// can be the units of a float. That takes two instructions, not a shift, a mask, an addition
// and a conversion, all four of which run at half the rate.
//
// Two levels that are scaled by 16-bit floats, and then rounded to those, go as one pair:
//
//   bf16(f32(level) * f32(scale) + f32(offset))  =>  fma.bf16x2(levels, scales, offsets)
//
// Numerics: the same bits, but for a tie that an offset below 2^-24 of the product breaks.
//
//===----------------------------------------------------------------------===//
#include "codegen/Levels.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/Local.h"

#include <cmath>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace tilec::codegen {
namespace {

constexpr int byteBits = 8, halfBits = 16;
/// Any integer of this size is exact in both 16-bit floats.
constexpr int64_t largestExact = 256;

/// `width` bits of `word` from `first` on, with the top one flipped if it is a sign, plus `offset`.
struct Level {
  Value *word;
  int first = 0, width = 0;
  bool isSigned = false;
  int64_t offset = 0;

  static std::optional<Level> of(Value *integer, bool readsSign, const DataLayout &layout) {
    Level level{integer};
    if (const APInt *added = nullptr; readsSign &&
                                      match(integer, m_NSWAdd(m_Value(), m_APInt(added))) &&
                                      added->isSignedIntN(halfBits))
      level = {.word = cast<User>(integer)->getOperand(0), .offset = added->getSExtValue()};
    KnownBits known = computeKnownBits(level.word, layout);
    level.isSigned = readsSign && !known.isNonNegative();
    level.width = int(level.isSigned ? ComputeMaxSignificantBits(level.word, layout)
                                     : known.countMaxActiveBits());
    if (level.width > byteBits || known.getBitWidth() < byteBits)
      return std::nullopt;
    level.offset -= level.isSigned ? 1 << (level.width - 1) : 0;
    while (level.lookThrough()) {
    }
    return level;
  }

  uint64_t mask(int at) const { return maskTrailingOnes<uint64_t>(width) << at; }
  uint64_t sign(int at) const { return isSigned ? uint64_t{1} << (at + width - 1) : 0; }
  int64_t largest() const {
    return std::max(std::abs(offset), std::abs(offset + (1 << width) - 1));
  }

private:
  /// Moves to what `word` takes these bits from, and says whether it could.
  bool lookThrough() {
    Value *source = nullptr;
    uint64_t kept = 0, right = 0, left = 0;
    bool keeps =
        match(word, m_CombineOr(m_ZExtOrSExt(m_Value(source)), m_Trunc(m_Value(source)))) ||
        (match(word, m_And(m_Value(source), m_ConstantInt(kept))) && !(mask(first) & ~kept)) ||
        match(word, m_Shr(m_Value(source), m_ConstantInt(right))) ||
        match(word, m_Shl(m_Value(source), m_ConstantInt(left)));
    if (!keeps || left > first + right ||
        first + right - left + width > source->getType()->getIntegerBitWidth())
      return false;
    word = source;
    first += int(right) - int(left);
    return true;
  }
};

Value *instruction(IRBuilder<> &b, const Twine &text, StringRef constraints, ArrayRef<Value *> in) {
  auto *type =
      FunctionType::get(b.getInt32Ty(), SmallVector<Type *>(in.size(), b.getInt32Ty()), false);
  return b.CreateCall(InlineAsm::get(type, text.str(), constraints, false), in);
}

/// `(word & mask) ^ flipped`. From two instructions with a constant each, ptxas would not make one.
Value *maskAndFlip(IRBuilder<> &b, Value *word, uint64_t mask, uint64_t flipped) {
  return instruction(b, "lop3.b32 $0, $1, $2, $3, 0x6a;", "=r,r,n,n",
                     {word, b.getInt32(mask), b.getInt32(flipped)});
}

/// The 32 bits of its word from the last multiple of `step` before `level`.
Value *wordOf(IRBuilder<> &b, const Level &level, int step) {
  return b.CreateZExtOrTrunc(b.CreateLShr(level.word, alignDown(level.first, step)),
                             b.getInt32Ty());
}

Value *convertOne(IRBuilder<> &b, const Level &level) {
  constexpr uint64_t fraction = 23, bias = 127;
  int at = level.first % halfBits;
  uint64_t power = fraction - at;
  Value *large = maskAndFlip(b, wordOf(b, level, halfBits), level.mask(at),
                             (bias + power) << fraction | level.sign(at));
  return b.CreateFAdd(
      b.CreateBitCast(large, b.getFloatTy()),
      ConstantFP::get(b.getFloatTy(), double(level.offset - (int64_t{1} << power))));
}

/// Rewrites the two floats that a vector is made of.
class Pair {
public:
  template <typename T>
  using Both = std::array<T, 2>;

  Pair(Instruction &vector, DenseMap<Value *, Value *> &registers)
      : registers(registers), b(&vector), type(vector.getType()), element(type->getScalarType()),
        layout(vector.getDataLayout()) {}

  /// Null unless both are levels, perhaps times a narrow float, perhaps plus another.
  Value *convert(Both<Value *> rounded) {
    Both<Value *> levels, scales, offsets;
    for (int i : {0, 1}) {
      Value *exact = rounded[i];
      match(rounded[i], m_FPTrunc(m_Value(exact)));
      levels[i] = exact;
      scales[i] = ConstantFP::get(element, 1);
      offsets[i] = ConstantFP::getNegativeZero(element);
      if (isa<SIToFPInst, UIToFPInst>(exact))
        continue;
      if (!match(exact, m_FMul(m_Value(levels[i]), m_Value(scales[i]))) &&
          !match(exact, m_Intrinsic<Intrinsic::fma>(m_Value(levels[i]), m_Value(scales[i]),
                                                    m_Value(offsets[i]))))
        return nullptr;
      if (!isa<SIToFPInst, UIToFPInst>(levels[i]))
        std::swap(levels[i], scales[i]);
      scales[i] = narrowed(scales[i]);
      offsets[i] = narrowed(offsets[i]);
      if (!isa<SIToFPInst, UIToFPInst>(levels[i]) || !scales[i] || !offsets[i])
        return nullptr;
    }
    std::optional<Scaled> scaled = integersOf(levels);
    if (!scaled)
      return nullptr;
    Value *factors = fma(pack(scales), constants(scaled->units), constants({-0.0, -0.0}));
    return b.CreateBitCast(fma(scaled->word, factors, pack(offsets)), type);
  }

private:
  /// Two integers, each counted in a power of two.
  struct Scaled {
    Value *word;
    Both<double> units;
  };

  Value *narrowed(Value *value) const {
    match(value, m_FPExt(m_Value(value)));
    if (auto *constant = dyn_cast<ConstantFP>(value);
        constant && ConstantFP::isValueValidForType(element, constant->getValue()))
      return ConstantFP::get(element, constant->getValue().convertToDouble());
    return value->getType() == element ? value : nullptr;
  }

  /// Each may be the difference of two levels, as a weight and its group's zero are.
  std::optional<Scaled> integersOf(Both<Value *> converted) {
    Both<SmallVector<Level, 2>> terms;
    for (auto [conversion, levels] : zip(converted, terms)) {
      bool readsSign = isa<SIToFPInst>(conversion);
      SmallVector<Value *, 2> parts{cast<User>(conversion)->getOperand(0)};
      if (Value *left = nullptr, *right = nullptr;
          readsSign && match(parts[0], m_NSWSub(m_Value(left), m_Value(right))))
        parts = {left, right};
      int64_t largest = 0;
      for (Value *part : parts) {
        std::optional<Level> level = Level::of(part, readsSign, layout);
        if (!level || level->first % byteBits + level->width > byteBits)
          return std::nullopt;
        largest += levels.emplace_back(*level).largest();
      }
      if (largest > largestExact)
        return std::nullopt;
    }
    if (terms[0].size() != terms[1].size())
      return std::nullopt;
    Scaled result = convertBoth({terms[0][0], terms[1][0]});
    if (terms[0].size() > 1) {
      auto [zeros, units] = convertBoth({terms[0][1], terms[1][1]});
      result.word =
          fma(zeros, constants({-units[0] / result.units[0], -units[1] / result.units[1]}),
              result.word);
    }
    return result;
  }

  /// A byte under the bits of 1024 is an `f16`'s units. A `bf16` has no such room, but its 256
  /// smallest values are evenly spaced too.
  Scaled convertBoth(Both<Level> levels) {
    bool isHalf = element->isHalfTy();
    double base = isHalf ? 1024 : 0, spacing = isHalf ? 1 : 0x1p-133;
    uint64_t bytes = 0x400, mask = 0, flipped = isHalf ? 0x64006400 : 0;
    Both<double> factors, addends, units;
    for (auto [i, level] : enumerate(levels)) {
      int at = level.first % byteBits;
      bytes |= (level.first % 32 / byteBits) << i * byteBits;
      mask |= level.mask(at) << i * halfBits;
      flipped |= level.sign(at) << i * halfBits;
      units[i] = isHalf ? 1 : std::ldexp(64, -at);
      factors[i] = std::ldexp(1 / spacing, -at) / units[i];
      addends[i] = (double(level.offset) - std::ldexp(base, -at)) / units[i];
    }
    Value *selector = b.getInt32(bytes);
    for (auto [i, level] : enumerate(levels))
      if (Value *count = takeShiftedBytes(level))
        selector = b.CreateAdd(selector, b.CreateShl(count, i * byteBits));
    Value *word = instruction(b, "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r",
                              {wordOf(b, levels[0], 32), wordOf(b, levels[1], 32), selector});
    return {fma(maskAndFlip(b, word, mask, flipped), constants(factors), held(constants(addends))),
            units};
  }

  /// If `level` is in the lowest byte of a word that was shifted down by whole bytes, moves it to
  /// that word and gives their number.
  Value *takeShiftedBytes(Level &level) {
    Value *source = nullptr, *bits = nullptr;
    if (level.first >= byteBits || !level.word->getType()->isIntegerTy(32) ||
        !match(level.word, m_LShr(m_Value(source), m_Value(bits))) ||
        computeKnownBits(bits, layout).countMinTrailingZeros() < Log2_32(byteBits))
      return nullptr;
    level.word = source;
    return b.CreateLShr(bits, Log2_32(byteBits));
  }

  Value *pack(Both<Value *> values) {
    Value *low = b.CreateInsertElement(type, values[0], uint64_t{0});
    return b.CreateBitCast(b.CreateInsertElement(low, values[1], 1), b.getInt32Ty());
  }

  Value *constants(Both<double> values) {
    auto bitsOf = [&](double value) {
      return cast<ConstantFP>(ConstantFP::get(element, value))->getValue().bitcastToAPInt();
    };
    return b.getInt(bitsOf(values[1]).concat(bitsOf(values[0])));
  }

  /// An instruction takes one constant. ptxas would make a second anew for each, if it knew it.
  Value *held(Value *constant) {
    Value *&value = registers[constant];
    if (!value) {
      BasicBlock &entry = b.GetInsertBlock()->getParent()->front();
      IRBuilder<> top(&entry, entry.getFirstInsertionPt());
      Value *zero = top.CreateLShr(instruction(top, "mov.u32 $0, %nsmid;", "=r", {}), 31);
      value = top.CreateXor(constant, zero);
    }
    return value;
  }

  Value *fma(Value *x, Value *y, Value *z) {
    return instruction(
        b, Twine(element->isHalfTy() ? "fma.rn.f16" : "fma.rn.bf16") + "x2 $0, $1, $2, $3;",
        "=r,r,r,r", {x, y, z});
  }

  DenseMap<Value *, Value *> &registers; ///< That hold constants, for the whole kernel.
  IRBuilder<> b;
  Type *type, *element;
  const DataLayout &layout;
};

} // namespace

void convertLevels(Function &entry) {
  DenseMap<Value *, Value *> registers;
  for (Instruction &each : make_early_inc_range(instructions(entry))) {
    Pair::Both<Value *> halves;
    if (each.getType()->getScalarType()->is16bitFPTy() &&
        each.getType()->getPrimitiveSizeInBits() == 32 &&
        match(&each, m_InsertElt(m_InsertElt(m_Value(), m_Value(halves[0]), m_ZeroInt()),
                                 m_Value(halves[1]), m_One())))
      if (Value *pair = Pair(each, registers).convert(halves)) {
        each.replaceAllUsesWith(pair);
        RecursivelyDeleteTriviallyDeadInstructions(&each);
      }
  }
  for (Instruction &each : make_early_inc_range(instructions(entry)))
    if (isa<SIToFPInst, UIToFPInst>(each) && !each.getType()->isDoubleTy())
      if (auto level =
              Level::of(each.getOperand(0), isa<SIToFPInst>(each), entry.getDataLayout())) {
        IRBuilder<> b(&each);
        each.replaceAllUsesWith(b.CreateFPTrunc(convertOne(b, *level), each.getType()));
        each.eraseFromParent();
      }
}

} // namespace tilec::codegen
