//===- Executable.h - Code that is ready to launch ------------------------===//
#pragma once

#include "runtime/core/Call.h"
#include "runtime/manifest/Kernel.h"

namespace tilec::core {

class Executable {
public:
  explicit Executable(manifest::Facts facts) : facts(std::move(facts)) {}
  virtual ~Executable() = default;
  /// `facts` hold for `call`, and it has at least one program. Any thread may call this.
  virtual Status run(const Call &call, driver::Stream stream) const = 0;

  const manifest::Facts facts;
};

/// Loads `ptx`, which holds `kernel`. The driver must outlive the result.
Expected<std::shared_ptr<Executable>> loadKernel(driver::Driver &driver, std::string_view ptx,
                                                 const manifest::Kernel &kernel);

} // namespace tilec::core
