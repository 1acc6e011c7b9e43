//===- Module.h - From a file down to a launch ----------------------------===//
//
//   Module    a source file, or a .ptx that `tilec` wrote
//   Entry     one of its kernels, with what the caller defined
//   Instance  that kernel once every parameter has a value: it has a signature
//   Plan      that instance's code for one device and one set of facts
//
// Any thread may call any method.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "runtime/core/Device.h"
#include "runtime/core/Executable.h"

#include <functional>
#include <mutex>

namespace tilec::core {

class Instance;

struct Plan {
  std::shared_ptr<const Instance> instance;
  std::shared_ptr<Device> device;
  std::shared_ptr<Executable> executable;

  Status launch(Operands operands, driver::Stream stream) const;
};

class Instance : public std::enable_shared_from_this<Instance> {
public:
  explicit Instance(manifest::Signature signature) : signature(std::move(signature)) {}
  virtual ~Instance() = default;

  Expected<Plan> prepare(const std::shared_ptr<Device> &device, Operands operands);
  /// Prepares and launches, checking the operands once.
  Status call(const std::shared_ptr<Device> &device, Operands operands, driver::Stream stream);

  const manifest::Signature signature;

private:
  /// The facts of the PTX that should serve `call`.
  virtual Expected<manifest::Facts> chooseFacts(const Call &call) const = 0;
  virtual Expected<std::shared_ptr<Executable>> build(driver::Driver &driver,
                                                      const manifest::Facts &facts) const = 0;
  virtual Expected<std::shared_ptr<Executable>> buildForInterpreter() const = 0;

  /// Builds what `call` needs, or remembers it.
  Expected<std::shared_ptr<Executable>> executableFor(const std::shared_ptr<Device> &device,
                                                      const Call &call);

  struct Built {
    std::shared_ptr<Device> device;
    std::shared_ptr<Executable> executable;
  };
  std::mutex mutex;
  std::vector<Built> built;
};

struct ArgumentOutline {
  std::string name;
  bool isTensor;
  manifest::Mode mode;
  int rank;
  bool typeIsOpen;
};

class Entry {
public:
  virtual ~Entry() = default;
  /// Takes whatever is still open from `operands`, which it does not check.
  virtual Expected<std::shared_ptr<Instance>> instanceFor(Operands operands) = 0;

  std::vector<ArgumentOutline> arguments;
};

struct Options {
  manifest::Definitions definitions;
  std::map<std::string, int> hints;
  std::vector<std::string> includeFolders;
  std::string arch; ///< Empty to suit each device.
  bool precise = false, debug = false;
  std::function<void(const std::string &)> warn = [](const std::string &) {};
};

class Module {
public:
  virtual ~Module() = default;
  /// `definitions` override those of the module's options.
  virtual Expected<std::shared_ptr<Entry>> entry(std::size_t index,
                                                 const manifest::Definitions &definitions) = 0;
  /// Compiles one entry, or all, as far as a stage of `tilec --emit`.
  virtual Expected<std::string> emit(std::optional<std::size_t> index, std::string_view stage) = 0;

  /// The index of an entry; `name` may be null if there is only one.
  Expected<std::size_t> find(const char *name) const;

  std::string fileName;
  std::vector<std::string> entryNames;
};

} // namespace tilec::core
