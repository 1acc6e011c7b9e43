//===- Source.h - Drives the frontend and the back end --------------------===//
#pragma once

#include "codegen/Backend.h"
#include "frontend/Frontend.h"
#include "runtime/core/Module.h"
#include "runtime/manifest/Manifest.h"

#include <set>

namespace tilec::jit {

/// An entry with values for as many of its parameters as should not take their defaults.
struct Request {
  std::string entry;
  manifest::Definitions definitions;
};

/// An entry in the tile dialect. Each has a context of its own, so that threads share nothing.
struct Lowered {
  std::unique_ptr<mlir::MLIRContext> context;
  frontend::Instance instance;
};

/// A parsed file, and the options to compile it with. Any thread may call any method.
class Source {
public:
  using Files = std::vector<manifest::SourceFile>;

  /// Reads the file's imports from the disk.
  static Expected<std::shared_ptr<Source>> parse(const manifest::SourceFile &file,
                                                 core::Options options);
  Source(Files files, core::Options options, frontend::Program program)
      : files(std::move(files)), options(std::move(options)), program(std::move(program)) {}

  Expected<Lowered> lower(const Request &request) const;
  Expected<codegen::CompiledKernel> compile(const Lowered &lowered, const manifest::Facts &facts,
                                            const std::string &symbol, std::string_view arch);
  /// The text of any stage from `tile` to `llvm`, for the fast variant.
  Expected<std::string> emit(const Lowered &lowered, std::string_view stage);
  Expected<std::string> preamble(std::string_view arch) const;
  /// Compiles for the driver's GPU, and loads.
  Expected<std::shared_ptr<core::Executable>>
  load(const Lowered &lowered, const manifest::Facts &facts, driver::Driver &driver);
  /// The target when there is no device to suit.
  std::string_view archAheadOfTime() const;

  const Files files; ///< The main file, and then all that it imports.
  const core::Options options;
  const frontend::Program program;

private:
  /// Calls `step` with the back end's options, and words what it reports.
  template <typename Step>
  auto runBackend(const Lowered &lowered, const manifest::Facts &facts, const std::string &symbol,
                  std::string_view arch, Step step);

  std::mutex mutex;
  std::set<std::string> warned; ///< Several variants tend to have the same warning.
};

} // namespace tilec::jit
