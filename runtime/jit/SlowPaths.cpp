//===- SlowPaths.cpp - The warnings of `tilec explain` --------------------===//
#include "runtime/jit/SlowPaths.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace tilec::jit {
namespace {

/// Each warning once, in the order in which it first came, with the kernels that it is about.
class Findings {
public:
  void add(const Warnings &warnings, const std::string &kernel = "") {
    for (const std::string &warning : warnings)
      if (Names &names = found[warning]; !kernel.empty() && !llvm::is_contained(names, kernel))
        names.push_back(kernel);
  }

  std::string text() const {
    std::string text = found.empty() ? "No slow paths.\n" : "Slow paths:\n";
    for (const auto &[warning, names] : found)
      text += warning + "\n" + (names.empty() ? "" : "  in " + llvm::join(names, ", ") + "\n");
    return text;
  }

private:
  using Names = std::vector<std::string>;
  llvm::MapVector<std::string, Names, std::map<std::string, unsigned>> found;
};

/// The signature of a derived kernel, with its tensors named as the func names them.
manifest::Signature namedAsIn(const manifest::Signature &func, const manifest::Launch &launch,
                              manifest::Signature kernel) {
  for (auto [argument, operand] : llvm::zip(kernel.arguments, launch.operands))
    if (const auto *view = std::get_if<manifest::View>(&operand))
      argument.name =
          view->tensor < std::ssize(func.arguments) ? func.arguments[view->tensor].name : "";
  return kernel;
}

} // namespace

Expected<std::string> slowPathsOf(Source &source, const frontend::Instance &kernel,
                                  const manifest::Facts &facts, const sm::Target &target) {
  Expected<Warnings> warnings = source.findSlowPaths(kernel, facts, target, nullptr);
  TILE_TRY(warnings);
  Findings findings;
  findings.add(*warnings);
  return findings.text();
}

Expected<std::string> slowPathsOf(Source &source, const frontend::Instance &func,
                                  const fusion::Planned &planned,
                                  std::span<const manifest::Facts> facts,
                                  const sm::Target &target) {
  Findings findings;
  std::set<int> seen;
  for (const manifest::Step &step : planned.plan.steps)
    for (const manifest::Way &way : step)
      for (const manifest::Launch &launch : way.launches) {
        if (!seen.insert(launch.kernel).second)
          continue;
        const frontend::Instance &kernel = planned.kernels[launch.kernel];
        manifest::Signature named = namedAsIn(func.signature, launch, kernel.signature);
        bool isWritten = llvm::any_of(func.func->kernels, [&](const frontend::Instance &each) {
          return each.module.get().getLoc() == kernel.module.get().getLoc();
        });
        Expected<Warnings> warnings = source.findSlowPaths(kernel, facts[launch.kernel], target,
                                                           isWritten ? nullptr : &named);
        TILE_TRY(warnings);
        findings.add(*warnings, kernel.signature.name);
      }
  return findings.text();
}

} // namespace tilec::jit
