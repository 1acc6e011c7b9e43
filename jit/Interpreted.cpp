//===- Interpreted.cpp - The interpreter as something to launch -----------===//
#include "jit/Interpreted.h"

#include "dialects/tile/ElementTypes.h"
#include "interpreter/Interpreter.h"
#include "manifest/Element.h"
#include "runtime/core/Frame.h"
#include "runtime/core/Overlap.h"
#include "runtime/core/Printing.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#include <cstring>

namespace tilec::jit {
namespace {

using core::Tensor;

interpreter::Argument toArgument(const Tensor &tensor) {
  return {0, reinterpret_cast<void *>(tensor.data), tensor.strides};
}

interpreter::Argument toArgument(manifest::Scalar value, mlir::Type type) {
  interpreter::Argument argument;
  writeElement(*tile::elementTypeOf(type), value, &argument.bits);
  return argument;
}

Status runKernel(const tile::EntryModule &kernel, const core::Call &call) {
  if (call.programs == 0)
    return {};
  std::vector<interpreter::Argument> arguments;
  arguments.reserve(call.arguments.size());
  for (const core::BoundArgument &each : call.arguments)
    arguments.push_back(each.tensor ? toArgument(*each.tensor) : interpreter::Argument{each.bits});
  return interpreter::run(*kernel.module, arguments, call.dimensions,
                          std::span(call.grid).first(call.gridRank), core::showPrinted);
}

/// The host's memory, for one call.
class Scratch {
public:
  Expected<driver::Address> take(std::size_t bytes) {
    if (!blocks.emplace_back(std::calloc(bytes + 1, 1), std::free))
      return Error{ErrorCode::Device,
                   "cannot allocate " + std::to_string(bytes) + " bytes on the host"};
    return reinterpret_cast<driver::Address>(blocks.back().get());
  }

  /// Points `tensor`, which is not empty, at a row-major copy of its elements.
  Status copy(Tensor &tensor) {
    Tensor from = tensor;
    std::int64_t count = 1, bytes = bytesOf(tensor.type);
    for (int axis = tensor.rank(); axis-- > 0;)
      // A repeated element stays one element.
      if (from.strides[axis] != 0)
        tensor.strides[axis] = std::exchange(count, count * tensor.shape[axis]);
    Expected<driver::Address> address = take(count * bytes);
    TILE_TRY(address);
    tensor.data = *address;
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t place = 0;
      for (int axis = 0; axis < from.rank(); ++axis)
        if (from.strides[axis] != 0)
          place += i / tensor.strides[axis] % from.shape[axis] * from.strides[axis];
      std::memcpy(reinterpret_cast<void *>(tensor.data + i * bytes),
                  reinterpret_cast<void *>(from.data + place * bytes), bytes);
    }
    return {};
  }

private:
  std::vector<std::unique_ptr<void, void (*)(void *)>> blocks;
};

/// The kernels that a func launches, by their symbols.
using Kernels = llvm::StringMap<tile::EntryModule>;

Status runFunc(const tile::EntryModule &instance, const Kernels &kernels, const core::Call &call) {
  tile::FuncOp func = instance.func();
  const manifest::Signature &signature = instance.signature;
  std::vector<manifest::Temporary> temporaries = tile::temporariesOf(func);
  core::Frame frame(signature, call, temporaries);
  std::vector<std::int64_t> extents;
  for (const manifest::Extent &extent : tile::extentsOf(func))
    extents.push_back(frame.extentOf(extent.value));
  auto module = interpreter::withExtents(*instance.module, extents);
  TILE_TRY(module);

  Scratch scratch;
  for (auto [index, tensor] : llvm::enumerate(frame.tensors)) {
    if (index >= signature.arguments.size()) {
      Expected<std::size_t> bytes = frame.describeTemporary(int(index));
      TILE_TRY(bytes);
      Expected<driver::Address> address = scratch.take(*bytes);
      TILE_TRY(address);
      tensor.data = *address;
    } else if (core::tensorAt(call.operands, index) &&
               signature.arguments[index].mode == manifest::Mode::In &&
               core::mayBeOverwritten(tensor, call)) {
      TILE_TRY(scratch.copy(tensor));
    }
  }

  // Every launch is checked before the first one runs.
  auto body = *(*module)->getOps<mlir::FunctionOpInterface>().begin();
  llvm::DenseMap<mlir::Operation *, core::BoundLaunch> launches;
  auto kernelOf = [&](mlir::Operation *launch) -> const tile::EntryModule & {
    return kernels.at(mlir::cast<tile::LaunchOp>(launch).getKernel());
  };
  for (tile::LaunchOp launch : body.getFunctionBody().getOps<tile::LaunchOp>()) {
    Expected<core::BoundLaunch> bound =
        frame.bind(tile::launchOf(launch), kernelOf(launch).signature);
    TILE_TRY(bound);
    launches.try_emplace(launch, std::move(*bound));
  }
  std::vector<interpreter::Argument> arguments;
  for (auto [input, type] : llvm::zip_equal(tile::inputsOf(func), body.getArgumentTypes())) {
    const auto *view = std::get_if<manifest::View>(&input);
    if (view)
      TILE_TRY(frame.checkInside(*view));
    arguments.push_back(view ? toArgument(frame.viewOf(*view))
                             : toArgument(frame.valueOf(std::get<manifest::Expr>(input)), type));
  }
  auto launch = [&](mlir::Operation *op) { return runKernel(kernelOf(op), launches.at(op).call); };
  return interpreter::run(**module, arguments, {}, std::array<std::int64_t, 1>{1},
                          core::showPrinted, launch);
}

class Interpreted final : public core::Executable {
public:
  explicit Interpreted(Lowered given) : Executable({}), lowered(std::move(given)) {
    for (tile::KernelOp kernel : lowered.instance.module->getOps<tile::KernelOp>())
      kernels[kernel.getSymName()] = tile::extract(kernel);
  }

  Status run(const core::Call &call, driver::Stream) const override {
    if (!lowered.instance.func())
      return runKernel(lowered.instance, call);
    // Giving a func its extents adds to the context.
    std::lock_guard lock(mutex);
    return runFunc(lowered.instance, kernels, call);
  }

private:
  Lowered lowered;
  Kernels kernels;
  mutable std::mutex mutex;
};

/// It assumes nothing, so one executable serves every call.
class InterpretedCode final : public core::KernelCode {
public:
  InterpretedCode(core::Device &device, Lowered lowered)
      : KernelCode(device, lowered.instance.signature),
        only(std::make_shared<Interpreted>(std::move(lowered))) {}

private:
  Expected<manifest::Facts> chooseFacts(const core::Call &) const override { return only->facts; }
  Expected<std::shared_ptr<core::Executable>> build(const manifest::Facts &) const override {
    return only;
  }

  std::shared_ptr<core::Executable> only;
};

} // namespace

std::shared_ptr<core::Code> interpret(core::Device &device, Lowered lowered) {
  return std::make_shared<InterpretedCode>(device, std::move(lowered));
}

} // namespace tilec::jit
