//===- Source.cpp - Any bytes as a source file ----------------------------===//
#include "frontend/Frontend.h"

#include <cstdlib>

using namespace tilec;

/// MLIR's archives are not instrumented, so they do not undo what its inline functions poison.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

static void checkIsTheUsers(const Error &error) {
  if (error.code != ErrorCode::Internal)
    return;
  llvm::errs() << error.message << "\n";
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  Expected<frontend::Program> program = frontend::Program::parse({data, size}, "fuzz.tile");
  if (!program) {
    checkIsTheUsers(program.error());
    return 0;
  }
  program->dumpAst();
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  for (const frontend::EntryOutline &entry : program->entries())
    if (auto instance = program->instantiate(context, entry.name, {}); !instance)
      checkIsTheUsers(instance.error());
  return 0;
}
