//===- Peepholes.cpp - Last changes to LLVM IR, which no pass may undo ----===//
#include "codegen/Peepholes.h"

#include "codegen/Levels.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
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

} // namespace

void applyPeepholes(Function &entry) {
  selectSignedBits(entry);
  hideConstantOperands(entry);
  convertLevels(entry);
}

} // namespace tilec::codegen
