//===- Interpreted.cpp - The interpreter as something to launch -----------===//
#include "runtime/jit/Interpreted.h"

#include "dialects/tile/interpreter/Interpreter.h"
#include "runtime/core/HostDevice.h"

namespace tilec::jit {
namespace {

class Interpreted final : public core::Executable {
public:
  explicit Interpreted(Lowered lowered) : Executable({}), lowered(std::move(lowered)) {}

  Status run(const core::Call &call, driver::Stream) const override {
    std::vector<interpreter::Argument> arguments;
    for (const core::BoundArgument &each : call.arguments)
      if (each.tensor)
        arguments.push_back({0, reinterpret_cast<void *>(each.tensor->data), each.tensor->strides});
      else
        arguments.push_back({each.bits});
    return interpreter::run(*lowered.instance.module, arguments, call.dimensions,
                            std::span(call.grid).first(call.gridRank), core::showPrinted);
  }

private:
  Lowered lowered;
};

} // namespace

std::shared_ptr<core::Executable> interpret(Lowered lowered) {
  return std::make_shared<Interpreted>(std::move(lowered));
}

} // namespace tilec::jit
