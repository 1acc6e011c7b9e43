//===- Peepholes.cpp - Last changes to LLVM IR, which no pass may undo ----===//
#include "codegen/Peepholes.h"

#include "codegen/Levels.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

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

/// The back end would first move each half of a word to a register of its own.
void widenFromWords(Function &entry) {
  using namespace PatternMatch;
  for (Instruction &each : make_early_inc_range(instructions(entry))) {
    Value *word = nullptr;
    if (!each.getType()->isFloatTy() || !match(&each, m_FPExt(m_BitCast(m_Trunc(m_Value(word))))) ||
        !each.getOperand(0)->getType()->isBFloatTy() || !word->getType()->isIntegerTy(32))
      continue;
    IRBuilder<> b(&each);
    Value *whole = nullptr;
    Value *bits = match(word, m_LShr(m_Value(whole), m_SpecificInt(16)))
                      ? b.CreateAnd(whole, 0xffff0000)
                      : b.CreateShl(word, 16);
    each.replaceAllUsesWith(b.CreateBitCast(bits, each.getType()));
    RecursivelyDeleteTriviallyDeadInstructions(&each);
  }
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

} // namespace

void applyPeepholes(Function &entry) {
  selectSignedBits(entry);
  hideConstantOperands(entry);
  convertLevels(entry);
  widenFromWords(entry);
}

} // namespace tilec::codegen
