//===- Module.h - From a file down to a launch ----------------------------===//
//
//   Module      a source file, or a .ptx that `tilec` wrote
//   Entry       one of its kernels or funcs, with what the caller defined
//   Instance    that entry once every parameter has a value: it has a signature
//   Code        what runs that instance on one device
//   Launchable  that code, loaded for one set of facts: what the API calls a plan
//
// Any thread may call any method.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Manifest.h"
#include "runtime/core/Code.h"

namespace tilec::core {

class Instance;

/// The extents, the scalars but for floats, and whether the call is in place. Tuning stores this
/// text, so no release may spell it differently.
std::string sizesOf(const Call &call);

struct Launchable {
  std::shared_ptr<const Instance> instance;
  std::shared_ptr<Device> device;
  Prepared prepared;
  /// Set if the code serves only calls with these `sizesOf`. Then `general`, if any, serves the
  /// rest.
  std::optional<std::string> sizes;
  std::shared_ptr<const Launchable> general;

  /// This or `general`. The other methods do not choose.
  Expected<const Launchable *> choose(Operands operands) const;
  /// Enough for either.
  std::size_t workspaceBytes() const;

  Status launch(Operands operands, driver::Address workspace, driver::Stream stream) const;
  /// Checks the workspace, and gives the launches for a call that has been checked.
  Expected<Ready> makeReady(const Call &call, driver::Address workspace,
                            driver::Stream stream) const;
  /// Whether `workspace` can serve `call`.
  Status admits(const Call &call, driver::Address workspace, driver::Stream stream) const;
};

class Instance : public std::enable_shared_from_this<Instance> {
public:
  using Builder = std::function<Expected<std::shared_ptr<Code>>(Device &)>;

  /// With `general`, this is known to be right only at the sizes for which it is chosen.
  Instance(manifest::Signature signature, Builder build,
           std::shared_ptr<Instance> general = nullptr)
      : signature(std::move(signature)), build(std::move(build)), general(std::move(general)) {}

  /// Binds the operands, and checks that the device can reach them.
  Expected<Call> check(const Device &device, Operands operands, Destination stream = {}) const;
  Expected<Launchable> prepare(const std::shared_ptr<Device> &device, Operands operands);
  /// As `prepare`, for a plan that may be launched at other sizes.
  Expected<Launchable> prepareForAnySize(const std::shared_ptr<Device> &device, Operands operands);
  /// Prepares and launches, checking the operands once.
  Status call(const std::shared_ptr<Device> &device, Operands operands, driver::Stream stream);

  const manifest::Signature signature;

private:
  Expected<Code *> codeFor(const std::shared_ptr<Device> &device);

  struct Built {
    std::shared_ptr<Device> device;
    std::shared_ptr<Code> code;
  };
  Builder build;
  std::shared_ptr<Instance> general;
  std::mutex mutex;
  std::vector<Built> built;
};

struct ArgumentOutline {
  std::string name;
  bool isTensor;
  manifest::Mode mode;
  int rank;
  bool typeIsOpen, isResult;
};

/// Values for what `@tune` lists, or the ranks of a func's schedules; none for the defaults.
struct Candidate {
  manifest::Definitions definitions;
  std::map<std::string, int> hints;

  bool operator<(const Candidate &other) const {
    return std::tie(definitions, hints) < std::tie(other.definitions, other.hints);
  }
};

struct Trial {
  Candidate candidate;
  double milliseconds;
  std::string skipped; ///< Why it has no time, if so.
};

class Entry {
public:
  virtual ~Entry() = default;
  /// Takes whatever is still open from `operands`, which it does not check. Unless `device` is
  /// null, it gives what tuning has found best for them there. A `stream` is about to run them.
  virtual Expected<std::shared_ptr<Instance>>
  instanceFor(Operands operands, const std::shared_ptr<Device> &device, Destination stream) = 0;
  /// Tries every candidate, and remembers the fastest, which comes first.
  virtual Expected<std::vector<Trial>> tune(Operands operands,
                                            const std::shared_ptr<Device> &device) = 0;
  /// As `Module::emit`, with the parameters and the layouts of whichever `examples` there are.
  virtual Expected<std::string> emit(std::string_view stage, Operands examples) = 0;

  std::vector<ArgumentOutline> arguments;
};

struct Options {
  manifest::Definitions definitions;
  std::map<std::string, int> hints;
  std::vector<std::string> includeFolders;
  std::string arch; ///< Targets, with commas between them; or empty, to suit each device.
  bool precise = false, debug = false, deterministic = false;
  manifest::Gradients gradients;
  manifest::Language language = manifest::Language::Checked;
  std::function<void(const std::string &)> warn = [](const std::string &) {};
};

class Module {
public:
  virtual ~Module() = default;
  /// `definitions` override those of the module's options.
  virtual Expected<std::shared_ptr<Entry>> entry(std::size_t index,
                                                 const manifest::Definitions &definitions) = 0;
  /// Compiles some entries, or all, as far as a stage of `tilec --emit`, or `explain`.
  virtual Expected<std::string> emit(std::vector<std::size_t> indices, std::string_view stage) = 0;

  /// The same source, opened with the `gradients`, `deterministic` and `warn` of `options`, and
  /// with their definitions before its own.
  virtual Expected<std::shared_ptr<Module>> derive(const Options &options) = 0;

  /// The index of an entry; `name` may be null if the source declares only one.
  Expected<std::size_t> find(const char *name) const;

  std::string fileName;
  std::vector<std::string> entryNames;
  std::size_t derivedEntries = 0; ///< The last ones, which `--grad` has added.
};

} // namespace tilec::core
