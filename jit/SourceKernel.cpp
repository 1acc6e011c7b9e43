//===- SourceKernel.cpp - A kernel that is compiled for the facts it sees -===//
#include "jit/SourceKernel.h"

#include "jit/Remembered.h"
#include "runtime/core/Facts.h"

namespace tilec::jit {
namespace {

struct Compiled {
  manifest::Kernel kernel;
  std::string ptx;
  Warnings warnings;
};
void fields(Compiled *, auto f) {
  f("kernel", &Compiled::kernel);
  f("ptx", &Compiled::ptx);
  f("warnings", &Compiled::warnings);
}

/// Unless `cluster` is 0, it replaces the compiler's choice.
Expected<Compiled> compile(Source &source, const PackedIr &ir, const manifest::Signature &signature,
                           const manifest::Facts &facts, const sm::Target &target, int cluster) {
  Expected<Lowered> lowered = unpack(ir, signature);
  TILE_TRY(lowered);
  tile::EntryModule &kernel = lowered->instance;
  if (cluster)
    kernel.hints["cluster"] = cluster;
  Warnings warnings;
  auto compiled = source.compile(kernel, facts, signature.name + "_jit", target, &warnings);
  TILE_TRY(compiled);
  auto preamble = source.preamble(target, codegen::leastPtxVersion(*compiled), &kernel);
  TILE_TRY(preamble);
  return Compiled{compiled->kernel, *preamble + compiled->ptx, warnings};
}

class SourceKernel final : public core::KernelCode {
public:
  SourceKernel(std::shared_ptr<const KernelSetting> given, manifest::Signature signature,
               std::shared_ptr<const PackedIr> ir)
      : KernelCode(given->device, std::move(signature)), setting(std::move(given)),
        ir(std::move(ir)) {}

private:
  Expected<manifest::Facts> chooseFacts(const core::Call &call) const override {
    return core::observeFacts(call);
  }

  Expected<std::shared_ptr<core::Executable>> build(const manifest::Facts &facts) const override {
    LoadedKernels::Slot &slot = slotFor(facts);
    std::lock_guard lock(slot.mutex);
    if (std::shared_ptr<core::Executable> shared = slot.executable.lock())
      return shared;
    // If the GPU has no room for the cluster, `loadKernel` gives a smaller one to compile for.
    for (int cluster = 0;;) {
      Expected<Compiled> compiled = remembered<Compiled>(
          setting->store, keyOf(facts) + encode(cluster),
          [setting = setting, ir = ir, signature = signature, facts, cluster] {
            return compile(*setting->source, *ir, signature, facts, setting->target, cluster);
          });
      TILE_TRY(compiled);
      cluster = compiled->kernel.cluster;
      auto loaded = core::loadKernel(*device.driver(), compiled->ptx, compiled->kernel,
                                     setting->entry, &cluster);
      if (cluster != compiled->kernel.cluster)
        continue;
      if (loaded)
        slot.executable = *loaded;
      slot.warnings = std::move(compiled->warnings);
      return loaded;
    }
  }

  void passOnWarnings(const manifest::Facts &facts) const override {
    LoadedKernels::Slot &slot = slotFor(facts);
    std::unique_lock lock(slot.mutex);
    Warnings warnings = slot.warnings;
    lock.unlock();
    setting->source->warn(warnings);
  }

  /// The text decides the lines that the code and its warnings name, and the entry its symbol.
  std::string keyOf(const manifest::Facts &facts) const {
    const Source &source = *setting->source;
    return "compiled" + encode(source.text->digest, setting->entry, ir->digest, facts,
                               std::string(setting->target.name), source.options.precise);
  }

  LoadedKernels::Slot &slotFor(const manifest::Facts &facts) const {
    return setting->source->text->loaded.slotFor(device, keyOf(facts));
  }

  std::shared_ptr<const KernelSetting> setting;
  std::shared_ptr<const PackedIr> ir;
};

} // namespace

std::unique_ptr<core::KernelCode> makeKernelCode(std::shared_ptr<const KernelSetting> setting,
                                                 manifest::Signature signature,
                                                 std::shared_ptr<const PackedIr> ir) {
  return std::make_unique<SourceKernel>(std::move(setting), std::move(signature), std::move(ir));
}

} // namespace tilec::jit
