//===- Module.cpp - Any bytes as a .ptx module ----------------------------===//
#include "runtime/core/Facts.h"
#include "runtime/manifest/Manifest.h"

using namespace tilec;

/// Does what a launch does with a manifest, for tensors whose every extent is 4.
static void bindArguments(const manifest::Entry &entry) {
  std::vector<core::Operand> operands;
  for (const manifest::Argument &argument : entry.signature.arguments) {
    std::vector<std::int64_t> shape(argument.shape.size(), 4), strides;
    for (std::size_t axis = shape.size(); axis-- > 0;)
      strides.push_back(std::int64_t{1} << 2 * axis % 32);
    if (argument.isTensor && !argument.absent)
      operands.emplace_back(
          core::Tensor{(operands.size() + 1) << 40, argument.type, shape, strides});
    else
      operands.push_back(argument.isTensor ? core::Operand() : core::Operand(std::int64_t{1}));
  }
  for (std::size_t i = 0; i < operands.size(); ++i)
    (void)core::inferShape(entry.signature, operands, i);
  if (Expected<core::Call> call = core::bind(entry.signature, operands))
    for (const manifest::Kernel &variant : entry.variants)
      core::findBrokenFact(variant.facts, *call);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  if (Expected<manifest::Module> module = manifest::readModule({data, size}))
    for (const manifest::Entry &entry : module->manifest.entries) {
      bindArguments(entry);
      module->ptxOf(entry.variants.back());
    }
  return 0;
}
