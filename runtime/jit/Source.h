//===- Source.h - Drives the frontend and the back end --------------------===//
#pragma once

#include "codegen/Backend.h"
#include "fusion/Fusion.h"
#include "runtime/core/Module.h"
#include "runtime/manifest/Manifest.h"

#include <set>

namespace tilec::jit {

/// An entry with values for as many of its parameters as should not take their defaults.
struct Request {
  std::string entry;
  manifest::Definitions definitions;
};

/// An entry in the tile dialect. Each has a context of its own, so that entries share nothing.
struct Lowered {
  std::unique_ptr<mlir::MLIRContext> context;
  frontend::Instance instance;
};

/// A parsed file, and the options to compile it with. Any thread may call any method, but
/// only one at a time with instances of one context.
class Source {
public:
  using Files = std::vector<manifest::SourceFile>;

  /// Reads the file's imports from the disk.
  static Expected<std::shared_ptr<Source>> parse(const manifest::SourceFile &file,
                                                 core::Options options);
  Source(Files files, core::Options options, frontend::Program program)
      : files(std::move(files)), options(std::move(options)), program(std::move(program)) {}

  /// The options' hints replace those of the source.
  Expected<Lowered> lower(const Request &request) const;
  Expected<fusion::Planned> plan(const frontend::Instance &func, const sm::Target &target);
  Expected<codegen::CompiledKernel> compile(const frontend::Instance &kernel,
                                            const manifest::Facts &facts, const std::string &symbol,
                                            const sm::Target &target);
  /// The text of any stage from `fused` to `llvm`, for the fast variant, which has `facts`.
  Expected<std::string> emit(const frontend::Instance &kernel, const manifest::Facts &facts,
                             const sm::Target &target, std::string_view stage);
  Expected<std::string> preamble(const sm::Target &target) const;
  /// The target when there is no device to suit.
  Expected<const sm::Target *> targetAheadOfTime() const;

  const Files files; ///< The main file, and then all that it imports.
  const core::Options options;
  const frontend::Program program;

private:
  codegen::Options settingsFor(const frontend::Instance &kernel, const manifest::Facts &facts,
                               const std::string &symbol, const sm::Target &target) const;
  /// Calls `step`, and words what it reports in the context of `instance`.
  template <typename Step>
  auto reporting(const frontend::Instance &instance, Step step);

  std::mutex mutex;
  std::set<std::string> warned; ///< Several variants tend to have the same warning.
};

} // namespace tilec::jit
