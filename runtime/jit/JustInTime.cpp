//===- JustInTime.cpp - Code that is compiled for the facts it sees -------===//
#include "runtime/jit/JustInTime.h"

#include "runtime/core/Facts.h"
#include "runtime/core/FuncCode.h"
#include "runtime/core/Targets.h"
#include "runtime/jit/Interpreted.h"

namespace tilec::jit {
namespace {

/// What the kernels of one entry share.
struct Shared {
  std::shared_ptr<Source> source;
  const sm::Target &target;
  Lowered lowered;
  std::vector<frontend::Instance> derived;
  std::mutex mutex; ///< For the context.
};

class SourceKernel final : public core::KernelCode {
public:
  SourceKernel(core::Device &device, std::shared_ptr<Shared> shared,
               const frontend::Instance &kernel)
      : KernelCode(device, kernel.signature), shared(std::move(shared)), kernel(kernel) {}

private:
  Expected<manifest::Facts> chooseFacts(const core::Call &call) const override {
    return core::observeFacts(call);
  }

  Expected<std::shared_ptr<core::Executable>> build(const manifest::Facts &facts) const override {
    Expected<std::string> preamble = shared->source->preamble(shared->target);
    TILE_TRY(preamble);
    std::unique_lock lock(shared->mutex);
    auto compiled = shared->source->compile(kernel, facts, signature.name + "_jit", shared->target);
    lock.unlock();
    TILE_TRY(compiled);
    return core::loadKernel(*device.driver(), *preamble + compiled->ptx, compiled->kernel);
  }

  std::shared_ptr<Shared> shared;
  const frontend::Instance &kernel;
};

} // namespace

Expected<std::shared_ptr<core::Code>> codeFor(core::Device &device, std::shared_ptr<Source> source,
                                              Lowered lowered) {
  if (!device.driver())
    return interpret(device, std::move(lowered));
  auto target = core::targetFor(device.driver()->properties(), source->options.arch);
  TILE_TRY(target);
  auto shared = std::make_shared<Shared>(std::move(source), **target, std::move(lowered));
  const frontend::Instance &entry = shared->lowered.instance;
  if (!entry.func)
    return std::shared_ptr<core::Code>(std::make_shared<SourceKernel>(device, shared, entry));

  Expected<fusion::Planned> planned = shared->source->plan(entry, **target);
  TILE_TRY(planned);
  shared->derived = std::move(planned->kernels);
  core::PlannedFunc func{entry.signature, std::move(planned->plan)};
  for (const frontend::Instance &kernel : shared->derived)
    func.kernels.push_back(std::make_unique<SourceKernel>(device, shared, kernel));
  return core::makeFuncCode(device, std::move(func));
}

} // namespace tilec::jit
