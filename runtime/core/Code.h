//===- Code.h - What runs an instance on one device -----------------------===//
#pragma once

#include "runtime/core/Device.h"

#include <functional>
#include <mutex>

namespace tilec::core {

/// The launches of one call, which must outlive them.
struct Ready {
  std::vector<Job> jobs;
  std::size_t workspaceBytes = 0;
  /// Points `jobs` at a workspace and at the call's tensors. Those may have moved, if each keeps
  /// its alignment and the same ones coincide.
  std::function<void(const Call &, driver::Address workspace)> aim = [](auto &&...) {};
};

/// What a func does for one of its steps.
struct TakenStep {
  double cost;
  std::uint64_t work; ///< A hash of the code that it launches, and the sizes.
};

/// Code that is all loaded, for calls like the one that it was prepared for.
struct Prepared {
  std::size_t workspaceBytes;
  std::function<Expected<Ready>(const Call &)> makeReady;
  std::vector<TakenStep> steps; ///< None for a kernel.
};

/// It builds what each call needs, and remembers it. Its device outlives it, and it outlives what
/// it prepares. Any thread may call any method.
class Code {
public:
  virtual ~Code() = default;
  virtual Status call(const Call &call, driver::Stream stream) = 0;
  virtual Expected<Prepared> prepare(const Call &call) = 0;
};

/// One executable for each set of facts.
class KernelCode : public Code {
public:
  KernelCode(Device &device, manifest::Signature signature)
      : signature(std::move(signature)), device(device) {}

  Status call(const Call &call, driver::Stream stream) final;
  Expected<Prepared> prepare(const Call &call) final;
  /// The result lives as long as this does.
  Expected<const Executable *> executableFor(const Call &call);
  /// Whether it has, or can build, code whose facts hold for `call`.
  virtual bool serves(const Call &call) const { return true; }

  struct Need {
    KernelCode *kernel;
    const Call *call;
  };
  /// `executableFor` each of `needs`. Those that are missing are built side by side.
  static Expected<std::vector<const Executable *>> executablesFor(std::span<const Need> needs);

  const manifest::Signature signature;

protected:
  Device &device;

private:
  /// The facts of the code that should serve `call`.
  virtual Expected<manifest::Facts> chooseFacts(const Call &call) const = 0;
  virtual Expected<std::shared_ptr<Executable>> build(const manifest::Facts &facts) const = 0;
  /// Follows `build`, on the thread that asked for the code.
  virtual void passOnWarnings(const manifest::Facts &facts) const {}

  /// Null if it has not been built. The mutex must be held.
  const Executable *find(const manifest::Facts &facts) const;
  Expected<const Executable *> findOrBuild(const manifest::Facts &facts);

  std::mutex mutex;
  std::vector<std::shared_ptr<Executable>> built;
};

/// The error of a prepared plan that cannot serve a call, because `assumption` fails.
Error outgrown(const std::string &assumption);

} // namespace tilec::core
