//===- ChooseRounding.cpp - Flag the ops that may round otherwise ---------===//
//
// See dialects/tile/Rounding.h.
//
// Skips: a kernel that fusion derived, which has its func's flags.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Overlap.h"
#include "dialects/tile/Rounding.h"
#include "passes/Passes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_CHOOSEROUNDING
#include "passes/Passes.h.inc"

namespace {

struct ChooseRounding : impl::ChooseRoundingBase<ChooseRounding> {
  void runOnOperation() override {
    if (!getOperation()->hasAttr(tile::derivedName))
      tile::chooseRounding(getOperation());
  }
};

} // namespace
} // namespace tilec
