//===- KernelSet.cpp - A plan's kernels, each once and named --------------===//
#include "fusion/plan/KernelSet.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

std::string textOf(ModuleOp kernel) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.print(stream, OpPrintingFlags().printGenericOpForm().assumeVerified());
  kernel.walk([&](tile::AssertOp check) { // It reports its own line.
    stream << Location(check.getLoc()->findInstanceOf<FileLineColLoc>());
  });
  return text;
}

/// Whether `known`, which has the same text, can be launched for `kernel`. A derived kernel gets
/// its dimensions from its launch and asserts nothing, so only its arguments' modes and types
/// matter.
bool serves(const tile::EntryModule &known, const tile::EntryModule &kernel) {
  const manifest::Signature &had = known.signature, &wanted = kernel.signature;
  if (had.grid != wanted.grid || known.hints != kernel.hints)
    return false;
  if (!wanted.name.empty())
    return had.arguments == wanted.arguments && had.assertions == wanted.assertions;
  return llvm::equal(had.arguments, wanted.arguments, [](const auto &a, const auto &b) {
    return a.mode == b.mode && a.type == b.type;
  });
}

} // namespace

std::string KernelSet::unusedName(const std::string &wanted) const {
  auto isTaken = [&](const std::string &name) {
    return llvm::any_of(kernels, [&](const auto &each) { return each.signature.name == name; });
  };
  std::string name = wanted;
  for (size_t number = kernels.size(); name.empty() || isTaken(name); ++number)
    name = (wanted.empty() ? func : wanted) + "_" + std::to_string(number);
  return name;
}

int KernelSet::add(tile::EntryModule kernel) {
  SmallVector<int> &alike = byText[textOf(*kernel.module)];
  for (int place : alike)
    if (serves(kernels[place], kernel))
      return place;
  alike.push_back(kernels.size());
  kernel.signature.name = unusedName(kernel.signature.name);
  (*kernel.module->getOps<mlir::func::FuncOp>().begin()).setName(kernel.signature.name);
  kernels.push_back(std::move(kernel));
  return alike.back();
}

} // namespace tilec::fusion
