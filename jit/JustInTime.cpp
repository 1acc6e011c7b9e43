//===- JustInTime.cpp - Code that is compiled for the facts it sees -------===//
//
// An entry is declared, then planned if it is a func, and then each kernel is
// compiled. Each step's result and warnings are kept in the disk cache, under a
// key that extends the one before. No IR is made until a step is missing.
//
//===----------------------------------------------------------------------===//
#include "jit/JustInTime.h"

#include "jit/Bytes.h"
#include "jit/Interpreted.h"
#include "jit/Store.h"
#include "runtime/core/Facts.h"
#include "runtime/core/FuncCode.h"
#include "runtime/core/Targets.h"
#include "support/Workers.h"

namespace tilec::jit {
namespace {

struct Declared {
  manifest::Signature signature;
  Candidates candidates;
  Warnings warnings;
};
void fields(Declared *, auto f) {
  f("signature", &Declared::signature);
  f("candidates", &Declared::candidates);
  f("warnings", &Declared::warnings);
}

struct Planned {
  manifest::LaunchPlan plan;
  std::vector<manifest::Signature> kernels;
  Warnings warnings;
};
void fields(Planned *, auto f) {
  f("plan", &Planned::plan);
  f("kernels", &Planned::kernels);
  f("warnings", &Planned::warnings);
}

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

/// Which kernel to compile: the entry itself, or one of those in a plan.
struct Choice {
  sm::Target target;
  std::string planDigest;
  std::size_t index = 0;
  int cluster = 0; ///< In place of the compiler's choice, which the GPU cannot run.
};

/// The steps for one request, on any targets. Any thread may call any method.
class Compilation : public std::enable_shared_from_this<Compilation> {
public:
  Compilation(std::shared_ptr<Source> given, Request wanted)
      : source(std::move(given)), request(std::move(wanted)),
        key(digestOf(encode(source->text->files, source->options.hints, source->options.precise,
                            int(source->options.language), request.entry, request.definitions))) {}

  Expected<Declared> declare() {
    return remembered<Declared>("declared", [](const frontend::Instance &entry) {
      return Declared{entry.signature, entry.candidates};
    });
  }

  Expected<Planned> plan(const sm::Target &target) {
    auto make = [this, target](const tile::EntryModule &func) -> Expected<Planned> {
      Expected<const Derived *> found = derive(func, target);
      TILE_TRY(found);
      return (*found)->planned;
    };
    return remembered<Planned>(planStep(target), make);
  }

  Expected<Compiled> compile(const Choice &choice, const manifest::Facts &facts) {
    auto make = [this, choice, facts](const tile::EntryModule &entry) -> Expected<Compiled> {
      Expected<const tile::EntryModule *> kernel = entry.func() ? kernelOf(entry, choice) : &entry;
      TILE_TRY(kernel);
      tile::EntryModule fitted{(*kernel)->module.get().clone(), (*kernel)->signature,
                               (*kernel)->hints};
      if (choice.cluster)
        fitted.hints["cluster"] = choice.cluster;
      Warnings warnings;
      auto compiled =
          source->compile(fitted, facts, fitted.signature.name + "_jit", choice.target, &warnings);
      TILE_TRY(compiled);
      auto preamble =
          source->preamble(choice.target, codegen::leastPtxVersion(compiled->kernel), *kernel);
      TILE_TRY(preamble);
      return Compiled{compiled->kernel, *preamble + compiled->ptx, warnings};
    };
    return remembered<Compiled>("compiled" + encode(std::string(choice.target.name),
                                                    choice.planDigest, choice.index, choice.cluster,
                                                    facts),
                                make);
  }

  const std::shared_ptr<Source> source;
  const Request request;

private:
  struct Derived {
    Planned planned;
    std::vector<tile::EntryModule> kernels;
  };

  static std::string planStep(const sm::Target &target) {
    return "planned" + encode(std::string(target.name), target.multiprocessors);
  }

  /// What the cache holds for `step`, or else what `make` gives for the entry's IR. `make` may
  /// outlive this call.
  template <typename Result>
  Expected<Result> remembered(const std::string &step, const auto &make) {
    std::optional<std::string> bytes = store.find(key + step);
    Expected<Result> result = bytes ? decode<Result>(std::move(*bytes))
                                    : abandonable([self = shared_from_this(), step, make] {
                                        return self->makeAndKeep<Result>(step, make);
                                      });
    TILE_TRY(result);
    for (const std::string &warning : result->warnings)
      source->warn(warning);
    return result;
  }

  template <typename Result>
  Expected<Result> makeAndKeep(const std::string &step, const auto &make) {
    std::lock_guard lock(mutex);
    if (!lowered) {
      Expected<Lowered> made = source->lower(request);
      TILE_TRY(made);
      lowered = std::move(*made);
    }
    Expected<Result> result = make(lowered->instance);
    if (result)
      store.keep(key + step, encode(*result));
    return result;
  }

  Expected<const Derived *> derive(const tile::EntryModule &func, const sm::Target &target) {
    if (auto found = derived.find(planStep(target)); found != derived.end())
      return &found->second;
    Warnings warnings;
    Expected<fusion::Planned> made = source->plan(func, target, &warnings);
    TILE_TRY(made);
    Derived &result =
        derived[planStep(target)] = {{made->plan, {}, warnings}, std::move(made->kernels)};
    for (const tile::EntryModule &kernel : result.kernels)
      result.planned.kernels.push_back(kernel.signature);
    return &result;
  }

  Expected<const tile::EntryModule *> kernelOf(const tile::EntryModule &func,
                                               const Choice &choice) {
    Expected<const Derived *> found = derive(func, choice.target);
    TILE_TRY(found);
    // The plan in use may have come from another process.
    if (digestOf(encode((*found)->planned)) != choice.planDigest)
      return Error{ErrorCode::Internal, "a bug in Tile: the plan of `" + request.entry +
                                            "` is not the one in the cache"};
    return &(*found)->kernels[choice.index];
  }

  const Store store = Store::forCode();
  const std::string key;
  std::mutex mutex; ///< For the context, and all that is in it.
  std::optional<Lowered> lowered;
  std::map<std::string, Derived> derived;
};

class SourceKernel final : public core::KernelCode {
public:
  SourceKernel(core::Device &device, const manifest::Signature &signature,
               std::shared_ptr<Compilation> compilation, Choice choice)
      : KernelCode(device, signature), compilation(std::move(compilation)),
        choice(std::move(choice)) {}

private:
  Expected<manifest::Facts> chooseFacts(const core::Call &call) const override {
    return core::observeFacts(call);
  }

  Expected<std::shared_ptr<core::Executable>> build(const manifest::Facts &facts) const override {
    // If the GPU has no room for the cluster, `loadKernel` gives a smaller one to compile for.
    for (Choice tried = choice;;) {
      Expected<Compiled> compiled = compilation->compile(tried, facts);
      TILE_TRY(compiled);
      tried.cluster = compiled->kernel.cluster;
      auto loaded =
          core::loadKernel(*device.driver(), compiled->ptx, compiled->kernel, &tried.cluster);
      if (tried.cluster == compiled->kernel.cluster)
        return loaded;
    }
  }

  std::shared_ptr<Compilation> compilation;
  Choice choice;
};

Expected<std::shared_ptr<core::Code>> codeFor(const std::shared_ptr<Compilation> &compilation,
                                              const manifest::Signature &signature,
                                              core::Device &device) {
  if (!device.driver()) {
    Expected<Lowered> lowered =
        abandonable([compilation] { return compilation->source->lower(compilation->request); });
    TILE_TRY(lowered);
    return interpret(device, std::move(*lowered));
  }
  const driver::Properties &gpu = device.driver()->properties();
  auto found = core::targetFor(gpu, compilation->source->options.arch);
  TILE_TRY(found);
  sm::Target target = **found;
  // The simulator has few multiprocessors, but runs the plans that a GPU would.
  if (device.isGpu())
    target.multiprocessors = gpu.multiprocessors;
  if (!isFunc(signature))
    return std::shared_ptr<core::Code>(
        std::make_shared<SourceKernel>(device, signature, compilation, Choice{target}));

  Expected<Planned> planned = compilation->plan(target);
  TILE_TRY(planned);
  std::string digest = digestOf(encode(*planned));
  core::PlannedFunc func{signature, std::move(planned->plan)};
  for (auto [index, kernel] : llvm::enumerate(planned->kernels))
    func.kernels.push_back(
        std::make_unique<SourceKernel>(device, kernel, compilation, Choice{target, digest, index}));
  return core::makeFuncCode(device, std::move(func));
}

} // namespace

Expected<Instantiated> instantiate(std::shared_ptr<Source> source, Request request) {
  auto compilation = std::make_shared<Compilation>(std::move(source), std::move(request));
  Expected<Declared> declared = compilation->declare();
  TILE_TRY(declared);
  return Instantiated{declared->signature, std::move(declared->candidates),
                      std::bind_front(codeFor, compilation, declared->signature)};
}

} // namespace tilec::jit
