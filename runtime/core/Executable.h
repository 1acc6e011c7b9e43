//===- Executable.h - Code that is ready to launch ------------------------===//
#pragma once

#include "manifest/Kernel.h"
#include "runtime/core/Call.h"

namespace tilec::core {

/// A launch with all its parameters, which may be made again and again while its code is loaded.
struct Packed {
  Packed() = default;
  Packed(Packed &&) = default;
  Status run(driver::Stream stream) const { return function->launch(launch, stream); }

  driver::Function *function = nullptr;
  driver::Launch launch;
  // What `launch` points into.
  std::vector<std::uint64_t> words;
  std::vector<driver::TensorMap> maps;
  std::vector<void *> pointers;
  std::vector<driver::Region> regions;
  std::vector<driver::TensorMapSpec> specs; ///< Of `maps`.
};

class Executable {
public:
  explicit Executable(manifest::Facts facts) : facts(std::move(facts)) {}
  virtual ~Executable() = default;
  /// `facts` hold for `call`, and it has at least one program. Any thread may call this.
  virtual Status run(const Call &call, driver::Stream stream) const = 0;
  /// Fills `packed` with what `run` would ask of a driver. Unless it is new, it was filled for a
  /// call that differs from this one only in its addresses.
  virtual Status pack(const Call &call, Packed &packed) const {
    return Error{ErrorCode::Internal, "a bug in Tile: this code has no driver"};
  }

  const manifest::Facts facts;
};

/// Loads `ptx`, which holds `kernel`. Messages call it by the name of its `entry`. The driver must
/// outlive the result. If the kernel's cluster is too large, that is an error, and `largestCluster`
/// gets a size that is not.
Expected<std::shared_ptr<Executable>> loadKernel(driver::Driver &driver, std::string_view ptx,
                                                 const manifest::Kernel &kernel,
                                                 const std::string &entry,
                                                 int *largestCluster = nullptr);

} // namespace tilec::core
