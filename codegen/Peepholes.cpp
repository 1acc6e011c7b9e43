//===- Peepholes.cpp - Last changes to LLVM IR, which no pass may undo ----===//
#include "codegen/Peepholes.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace tilec::codegen {
namespace {

/// The back end makes +1 of a signed true bit on its way to a 16-bit float.
void selectSignedBits(Function &entry) {
  for (Instruction &each : make_early_inc_range(instructions(entry)))
    if (isa<SIToFPInst>(each) && each.getOperand(0)->getType()->isIntOrIntVectorTy(1))
      ReplaceInstWithInst(&each, SelectInst::Create(each.getOperand(0),
                                                    ConstantFP::get(each.getType(), -1.0),
                                                    ConstantFP::getZero(each.getType())));
}

/// A `wgmma` reads its left operand's registers until its wait. The back end would make a constant
/// anew for that wait, and meanwhile let a predicated load overwrite the one that is still read.
void hideConstantOperands(Function &entry) {
  IRBuilder<> b(&entry.front(), entry.front().getFirstInsertionPt());
  DenseMap<Value *, Value *> hidden;
  auto *type = FunctionType::get(b.getInt32Ty(), b.getInt32Ty(), false);
  for (Instruction &each : instructions(entry)) {
    auto *call = dyn_cast<CallInst>(&each);
    if (!call || !call->isInlineAsm())
      continue;
    auto *code = cast<InlineAsm>(call->getCalledOperand());
    if (!code->getAsmString().contains("wgmma."))
      continue;
    // The accumulators are tied, and come last.
    auto isOperand = [](const InlineAsm::ConstraintInfo &info) {
      return info.Type == InlineAsm::isInput && !isDigit(info.Codes[0][0]);
    };
    for (Use &word : make_range(call->arg_begin(),
                                call->arg_begin() + count_if(code->ParseConstraints(), isOperand)))
      if (isa<Constant>(word) && word->getType() == b.getInt32Ty()) {
        Value *&value = hidden[word];
        value = value ? value
                      : b.CreateCall(InlineAsm::get(type, "mov.b32 $0, $1;", "=r,r", true), {word});
        word.set(value);
      }
  }
}

/// Some bits of a word, as an unsigned number.
struct BitField {
  Value *word;
  uint64_t first, width;

  /// Moves to what `word` takes these bits from, and says whether it could.
  bool lookThrough() {
    using namespace PatternMatch;
    Value *source = nullptr;
    uint64_t number = 0, shift = 0;
    bool keeps =
        match(word, m_CombineOr(m_ZExt(m_Value(source)), m_Trunc(m_Value(source)))) ||
        (match(word, m_And(m_Value(source), m_ConstantInt(number))) && !(mask() & ~number)) ||
        match(word, m_Shr(m_Value(source), m_ConstantInt(shift)));
    if (!keeps || first + shift + width > source->getType()->getIntegerBitWidth())
      return false;
    word = source;
    first += shift;
    return true;
  }
  uint64_t mask() const { return maskTrailingOnes<uint64_t>(width) << first; }
};

/// A quantised weight is a few bits of a word, less a constant. Where they stand, those bits can be
/// the units of a large float. That takes two instructions, not a shift, a mask, an addition and a
/// conversion, all four of which run at half the rate.
void convertBitFields(Function &entry) {
  using namespace PatternMatch;
  constexpr unsigned widest = 8, fraction = 23, bias = 127, half = 16;
  for (Instruction &each : make_early_inc_range(instructions(entry))) {
    if (!isa<SIToFPInst, UIToFPInst>(each) || !each.getType()->isFloatTy())
      continue;
    Value *level = each.getOperand(0);
    const APInt *added = nullptr;
    if (Value *plain = nullptr;
        isa<SIToFPInst>(each) && match(level, m_NSWAdd(m_Value(plain), m_APInt(added))))
      level = plain;
    else
      added = nullptr;
    KnownBits known = computeKnownBits(level, entry.getDataLayout());
    BitField field{level, 0, known.countMaxActiveBits()};
    if (field.width > widest || !known.isNonNegative() || (added && !added->isSignedIntN(half)))
      continue;
    while (field.lookThrough()) {
    }
    IRBuilder<> b(&each);
    Value *word =
        b.CreateZExtOrTrunc(b.CreateLShr(field.word, field.first / half * half), b.getInt32Ty());
    field.first %= half;
    uint64_t power = fraction - field.first;
    // `(a & b) | c`. From two instructions with a constant each, ptxas would not make one.
    auto *type = FunctionType::get(b.getInt32Ty(), SmallVector<Type *>(3, b.getInt32Ty()), false);
    Value *large =
        b.CreateCall(InlineAsm::get(type, "lop3.b32 $0, $1, $2, $3, 0xea;", "=r,r,n,n", false),
                     {word, b.getInt32(field.mask()), b.getInt32((bias + power) << fraction)});
    double less = double((added ? added->getSExtValue() : 0) - (int64_t{1} << power));
    each.replaceAllUsesWith(b.CreateFAdd(b.CreateBitCast(large, each.getType()),
                                         ConstantFP::get(each.getType(), less)));
    each.eraseFromParent();
  }
}

} // namespace

void applyPeepholes(Function &entry) {
  selectSignedBits(entry);
  hideConstantOperands(entry);
  convertBitFields(entry);
}

} // namespace tilec::codegen
