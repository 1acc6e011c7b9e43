//===- Open.cpp - Modules and devices, from the JIT -----------------------===//
#include "api/Open.h"

#include "jit/Inspect.h"
#include "jit/Open.h"

namespace tilec::api {

Expected<std::shared_ptr<core::Module>> openModule(std::string text, const std::string &fileName,
                                                   const core::Options &options) {
  return jit::openModule(std::move(text), fileName, options);
}

Expected<std::shared_ptr<core::Device>> openDevice(std::string_view name) {
  return jit::openDevice(name);
}

Expected<std::string> inspect(std::vector<manifest::SourceFile> files,
                              const core::Options &options) {
  return jit::inspect(std::move(files), options);
}

} // namespace tilec::api
