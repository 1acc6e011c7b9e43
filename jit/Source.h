//===- Source.h - Drives the frontend and the back end --------------------===//
#pragma once

#include "explain/Explain.h"
#include "fusion/Fusion.h"
#include "jit/PackedIr.h"
#include "jit/SourceText.h"
#include "jit/Store.h"
#include "runtime/core/Module.h"

#include <set>

namespace tilec::jit {

/// An entry with values for as many of its parameters as should not take their defaults.
struct Request {
  std::string entry;
  manifest::Definitions definitions;
};

using Warnings = std::vector<std::string>;

/// A text, and the options to compile it with. Any thread may call any method, but only one at a
/// time with instances of one context.
class Source {
public:
  Source(std::shared_ptr<SourceText> text, core::Options options)
      : text(std::move(text)), options(std::move(options)) {}

  /// The options' hints replace those of the source.
  Expected<Lowered> lower(const Request &request) const;
  /// These two give their warnings to `heard`, if there is one, and otherwise to `warn`.
  Expected<fusion::Planned> plan(const tile::EntryModule &func, const sm::Target &target,
                                 llvm::ArrayRef<fusion::Sample> samples, bool describes,
                                 Warnings *heard = nullptr);
  Expected<codegen::CompiledKernel> compile(const tile::EntryModule &kernel,
                                            const manifest::Facts &facts, const std::string &symbol,
                                            const sm::Target &target, Warnings *heard = nullptr);
  /// The text of any stage from `fused` to `llvm`, for the fast variant, which has `facts`.
  Expected<std::string> emit(const tile::EntryModule &kernel, const manifest::Facts &facts,
                             const sm::Target &target, std::string_view stage);
  /// What that variant takes. Its slow paths go to `found`, and not to `warn`. A kernel that is
  /// derived from a func comes with a signature that has the func's names.
  Expected<report::Kernel> explain(const tile::EntryModule &kernel, const manifest::Facts &facts,
                                   const sm::Target &target, const manifest::Signature *derived,
                                   std::vector<report::SlowPath> &found);
  /// As `codegen::countWork`.
  Status countWork(const tile::EntryModule &kernel, const manifest::Facts &facts,
                   const sm::Target &target, std::span<const std::uint64_t> arguments,
                   std::array<std::int64_t, 3> grid, report::Work &work);
  /// Its `.file` is the one that `kernel` is written in, or else the main one.
  Expected<std::string> preamble(const sm::Target &target, int leastVersion,
                                 const tile::EntryModule *kernel = nullptr) const;
  /// Passes a warning on, unless it has been already.
  void warn(const std::string &warning);
  void warn(const Warnings &warnings);

  const std::shared_ptr<SourceText> text;
  const core::Options options;

private:
  codegen::Options settingsFor(const tile::EntryModule &kernel, const manifest::Facts &facts,
                               const std::string &symbol, const sm::Target &target) const;
  /// Calls `step`, and words what it reports in the context of `instance`.
  template <typename Step>
  auto reporting(const tile::EntryModule &instance, Warnings *heard, Step step);

  std::mutex mutex;
  std::set<std::string> warned; ///< Several variants tend to have the same warning.
};

} // namespace tilec::jit
