//===- JustInTime.cpp - Code that is compiled for the calls it sees -------===//
//
// An entry is declared, then planned for each size class if it is a func, and
// then each kernel that a call takes is compiled. Each step's result and
// warnings are kept in the disk cache, with the IR that the next step needs.
//
//===----------------------------------------------------------------------===//
#include "jit/JustInTime.h"

#include "jit/Interpreted.h"
#include "jit/Remembered.h"
#include "jit/Samples.h"
#include "jit/SourceKernel.h"
#include "runtime/core/FuncCode.h"
#include "runtime/core/Targets.h"

namespace tilec::jit {
namespace {

struct Declared {
  manifest::Signature signature;
  Candidates candidates;
  PackedIr ir;
  std::vector<int> sizeArguments;
};
void fields(Declared *, auto f) {
  f("signature", &Declared::signature);
  f("candidates", &Declared::candidates);
  f("ir", &Declared::ir);
  f("sizeArguments", &Declared::sizeArguments);
}

struct Planned {
  manifest::LaunchPlan plan;
  std::vector<manifest::Signature> signatures;
  std::vector<PackedIr> kernels;
  Warnings warnings;
};
void fields(Planned *, auto f) {
  f("plan", &Planned::plan);
  f("signatures", &Planned::signatures);
  f("kernels", &Planned::kernels);
  f("warnings", &Planned::warnings);
}

Expected<Declared> declare(const Source &source, const Request &request) {
  Expected<Lowered> lowered = source.lower(request);
  TILE_TRY(lowered);
  const frontend::Instance &entry = lowered->instance;
  return Declared{entry.signature, entry.candidates, pack(entry),
                  entry.func() ? sizeArgumentsOf(entry.func()) : std::vector<int>()};
}

Expected<Planned> plan(const KernelSetting &setting, const Declared &func,
                       const fusion::Sample &sample) {
  Expected<Lowered> lowered = unpack(func.ir, func.signature);
  TILE_TRY(lowered);
  Planned planned;
  Expected<fusion::Planned> made = setting.source->plan(
      lowered->instance, setting.target, {.sample = sample, .spreads = false}, &planned.warnings);
  TILE_TRY(made);
  planned.plan = std::move(made->plan);
  for (const tile::EntryModule &kernel : made->kernels) {
    planned.signatures.push_back(kernel.signature);
    planned.kernels.push_back(pack(kernel));
  }
  return planned;
}

/// The plans of one func on one device. Any thread may call `planFor`.
class Plans {
public:
  Plans(std::shared_ptr<const KernelSetting> setting, std::shared_ptr<const Declared> func,
        const std::string &declaredKey)
      : setting(std::move(setting)), func(std::move(func)),
        key("planned" + encode(declaredKey, std::string(this->setting->target.name),
                               this->setting->target.multiprocessors,
                               this->setting->target.residentBytes)) {}

  Expected<const core::PlannedFunc *> planFor(const core::Call &call) {
    fusion::Sample sample = sizeClassOf(func->signature, func->sizeArguments, call);
    std::string sizeClass = encode(sample);
    std::unique_lock lock(mutex);
    if (auto found = plans.find(sizeClass); found != plans.end())
      return &found->second;
    lock.unlock();
    Expected<Planned> planned = remembered<Planned>(
        setting->store, key + sizeClass,
        [setting = setting, func = func, sample] { return plan(*setting, *func, sample); });
    TILE_TRY(planned);
    setting->source->warn(planned->warnings);

    lock.lock();
    core::PlannedFunc made{func->signature, std::move(planned->plan)};
    for (auto [signature, kernel] : llvm::zip_equal(planned->signatures, planned->kernels)) {
      std::shared_ptr<const PackedIr> &ir = kernels[kernel.digest];
      if (!ir)
        ir = std::make_shared<PackedIr>(std::move(kernel));
      made.kernels.push_back(makeKernelCode(setting, std::move(signature), ir));
    }
    return &plans.try_emplace(sizeClass, std::move(made)).first->second;
  }

private:
  const std::shared_ptr<const KernelSetting> setting;
  const std::shared_ptr<const Declared> func;
  const std::string key;
  std::mutex mutex;
  std::map<std::string, core::PlannedFunc> plans;                 ///< By size class.
  std::map<std::string, std::shared_ptr<const PackedIr>> kernels; ///< By digest.
};

/// Gives one request its code, for any device.
struct Builder {
  std::shared_ptr<Source> source;
  Request request;
  Store store;
  std::string key;
  std::shared_ptr<const Declared> declared;

  Expected<std::shared_ptr<core::Code>> operator()(core::Device &device) const {
    if (!device.driver()) {
      Expected<Lowered> lowered =
          abandonable([source = source, request = request] { return source->lower(request); });
      TILE_TRY(lowered);
      return interpret(device, std::move(*lowered));
    }
    const driver::Properties &gpu = device.driver()->properties();
    auto found = core::targetFor(gpu, source->options.arch);
    TILE_TRY(found);
    auto setting = std::make_shared<KernelSetting>(source, request.entry, store, **found, device);
    // The simulator has few multiprocessors, but runs the plans that a GPU would.
    if (device.isGpu()) {
      setting->target.multiprocessors = gpu.multiprocessors;
      setting->target.residentBytes = gpu.sharedBytesPerBlock;
    }
    if (!isFunc(declared->signature))
      return std::shared_ptr<core::Code>(
          makeKernelCode(setting, declared->signature, {declared, &declared->ir}));
    return core::makeFuncCode(
        device, std::bind_front(&Plans::planFor, std::make_shared<Plans>(setting, declared, key)));
  }
};

} // namespace

Expected<Instantiated> instantiate(std::shared_ptr<Source> source, Request request) {
  const core::Options &options = source->options;
  Store store = Store::forCode();
  std::string key = digestOf(encode(source->text->digest, options.hints, int(options.language),
                                    options.deterministic, request.entry, request.definitions,
                                    request.isForModule));
  Expected<Declared> made = remembered<Declared>(
      store, "declared" + key, [source, request] { return declare(*source, request); });
  TILE_TRY(made);
  auto declared = std::make_shared<const Declared>(std::move(*made));
  return Instantiated{declared->signature, declared->candidates, declared->sizeArguments,
                      Builder{std::move(source), std::move(request), store, key, declared}};
}

} // namespace tilec::jit
