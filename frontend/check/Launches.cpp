//===- Launches.cpp - A func launches a kernel ----------------------------===//
#include "frontend/check/Launches.h"

#include "frontend/check/Entry.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Views.h"

namespace tilec::frontend {

using manifest::Mode;

constexpr size_t maxKernels = 256;

static tile::KernelOp instantiateKernel(Context &context, const EntryOutline &outline,
                                        const manifest::Definitions &definitions) {
  Emitter &emitter = context.emitter;
  const Item &kernel = *context.frame->item;
  KernelKey key{&kernel, definitions, {}};
  for (const ArgumentOutline &argument : outline.arguments)
    key.areTensors.push_back(argument.isTensor);
  for (const auto &[known, op] : context.kernels)
    if (known == key)
      return op;
  if (context.kernels.size() == maxKernels)
    emitter.fail(Mistake::Limit,
                 "a func launches at most " + count(maxKernels, "different kernel"));
  try {
    Instance checked =
        checkEntry(*emitter.builder.getContext(), context.file, context.prelude, emitter.language,
                   kernel, outline, definitions, &context, context.sightings);
    return context.kernels
        .emplace_back(std::move(key), tile::embed(*context.instance.module, std::move(checked)))
        .second;
  } catch (const Diagnostics &found) {
    throw Diagnostic(found.front());
  }
}

void launchKernel(Context &context, EntryOutline outline, manifest::Definitions definitions,
                  llvm::ArrayRef<Value> values) {
  Emitter &emitter = context.emitter;
  std::vector<manifest::View> written;
  for (auto [argument, value] : llvm::zip(outline.arguments, values))
    if (argument.mode != Mode::In)
      written.push_back(placeOf(emitter, *value.as<Selection>()));
  // A kernel that reads the very view that it writes must see its own stores.
  auto isWritten = [&](const Selection &access) {
    return access.part && access.tensor->mode == Mode::InOut && !access.tensor->contents &&
           llvm::is_contained(written, placeOf(emitter, access));
  };
  // The interpreter makes every copy that is asked for, and these may be a whole model's weights.
  auto neverChanges = [&](const Selection &access) {
    const Tensor &tensor = *access.tensor;
    return access.part && tensor.mode == Mode::In && tensor.declared && !tensor.contents;
  };
  // A gradient cannot follow a float through the launcher's arithmetic.
  auto isForLauncher = [&](const Tile &scalar) {
    return emitter.symbolOf(scalar).knownAtLaunch() &&
           !(emitter.differentiates && isFloat(scalar.type) && !Value(scalar).constant());
  };
  std::vector<manifest::Operand> operands;
  for (auto [argument, value] : llvm::zip(outline.arguments, values)) {
    const auto *access = value.as<Selection>();
    if (value.is<None>()) {
      definitions[argument.name] = None();
      operands.emplace_back();
    } else if (argument.mode != Mode::In ||
               (access && (isWritten(*access) || neverChanges(*access)))) {
      operands.emplace_back(placeOf(emitter, *access));
    } else if (!argument.isTensor && isForLauncher(*value.as<Tile>())) {
      operands.emplace_back(emitter.symbolOf(*value.as<Tile>()).expr());
    } else {
      Tile contents = asTile(emitter, loaded(emitter, value));
      const Tensor &copy = *hold(context, argument.name, {contents.type, contents.ir}, Mode::InOut);
      giveMemory(emitter, copy);
      operands.emplace_back(copy.place);
      argument.hasDefault &= argument.isTensor;
      argument.isTensor = true;
    }
  }
  tile::KernelOp kernel = instantiateKernel(context, outline, definitions);
  auto passed = tile::Record<decltype(operands)>::write(kernel.getContext(), operands);
  emitter.create<tile::LaunchOp>(kernel.getSymName(), emitter.line(),
                                 mlir::cast<mlir::ArrayAttr>(passed));
}

} // namespace tilec::frontend
