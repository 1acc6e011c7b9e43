//===- Source.h - Drives the frontend and the back end --------------------===//
#pragma once

#include "explain/Explain.h"
#include "fusion/Fusion.h"
#include "jit/PackedIr.h"
#include "jit/SourceText.h"
#include "jit/Store.h"
#include "runtime/core/Module.h"
#include "support/Workers.h"

#include <set>

namespace tilec::jit {

/// An entry with values for as many of its parameters as should not take their defaults.
struct Request {
  std::string entry;
  manifest::Definitions definitions;
  bool isForModule = false;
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
                                 const fusion::Purpose &purpose, Warnings *heard = nullptr);
  Expected<codegen::CompiledKernel> compile(const tile::EntryModule &kernel,
                                            const manifest::Facts &facts, const std::string &symbol,
                                            const sm::Target &target, Warnings *heard = nullptr);
  /// The text of any stage from `fused` to `llvm`, for the fast variant, which has `facts`.
  Expected<std::string> emit(const tile::EntryModule &kernel, const manifest::Facts &facts,
                             const sm::Target &target, std::string_view stage);
  /// What that variant takes. Its slow paths go to `found`, and other warnings to `heard`. A kernel
  /// that is derived from a func comes with a signature that has the func's names.
  Expected<report::Kernel> explain(const tile::EntryModule &kernel, const manifest::Facts &facts,
                                   const sm::Target &target, const manifest::Signature *derived,
                                   std::vector<report::SlowPath> &found, Warnings &heard);
  /// As `codegen::countWork`.
  Status countWork(const tile::EntryModule &kernel, const manifest::Facts &facts,
                   const sm::Target &target, std::span<const std::uint64_t> arguments,
                   std::array<std::int64_t, 3> grid, report::Work &work);
  /// Its `.file` is the one that `kernel` is written in, or else the main one.
  Expected<std::string> preamble(const sm::Target &target, int leastVersion,
                                 const tile::EntryModule *kernel = nullptr) const;
  /// What `work(index, heard)` gives for each index below `count`, made side by side. Warnings are
  /// passed on in order, as far as the first that fails.
  template <typename Result>
  Expected<std::vector<Result>> forEach(std::size_t count, const auto &work);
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

template <typename Result>
Expected<std::vector<Result>> Source::forEach(std::size_t count, const auto &work) {
  std::vector<std::optional<Expected<Result>>> made(count);
  std::vector<Warnings> heard(count);
  std::atomic<std::size_t> failure = count;
  TILE_TRY(sideBySide(count, [&](std::size_t index) {
    if (index < failure && !made[index].emplace(work(index, heard[index])))
      failure = index;
  }));
  std::vector<Result> results;
  for (std::size_t index = 0; index < count; ++index) {
    warn(heard[index]);
    TILE_TRY(*made[index]);
    results.push_back(std::move(**made[index]));
  }
  return results;
}

} // namespace tilec::jit
