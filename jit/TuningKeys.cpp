//===- TuningKeys.cpp - The names under which winners are kept ------------===//
#include "jit/TuningKeys.h"

#include "jit/Samples.h"
#include "runtime/core/Message.h"

#include <bit>

namespace tilec::jit {

using core::concat;

static std::string modelOf(core::Device &device) {
  const driver::Properties &gpu = device.driver()->properties();
  return concat("gpu ", gpu.name, ", ", gpu.computeCapability, ", ", gpu.multiprocessors, "\n");
}

/// Files count by their text alone.
TuningKeys::TuningKeys(const Source &source, const Request &request, const Instantiated &entry)
    : program("source"), signature(entry.signature), sizeArguments(entry.sizeArguments) {
  const core::Options &options = source.options;
  for (const manifest::SourceFile &file : source.text->files)
    program += " " + digestOf(file.text);
  program += "\nentry " + request.entry;
  for (const auto &[name, value] : request.definitions)
    program += concat(" ", name, "=", manifest::spell(value));
  program += concat("\noptions ", options.arch, options.precise ? " precise" : "",
                    options.debug ? " debug" : "", options.deterministic ? " deterministic" : "");
  for (const std::string &name : source.text->gradients.wrt)
    program += " wrt " + name;
  for (const auto &[name, value] : options.hints)
    program += concat(" ", name, "=", value);
  program += "\n";
}

std::string TuningKeys::ofClass(core::Device &device, const core::Call &call) const {
  std::string key = concat(modelOf(device), program, "sizes");
  for (const core::BoundArgument &argument : call.arguments)
    for (int axis = 0; argument.tensor && axis < argument.tensor->rank(); ++axis)
      key +=
          concat(axis == 0 ? " " : "x", std::bit_ceil(std::uint64_t(argument.tensor->shape[axis])));
  return key + "\n";
}

std::string TuningKeys::ofSizes(core::Device &device, const core::Call &call) const {
  return concat(ofClass(device, call), "exactly", core::sizesOf(call), "\n");
}

std::string TuningKeys::ofPlan(core::Device &device, const core::Call &call) const {
  fusion::Sample sample = sizeClassOf(signature, sizeArguments, call);
  std::string key = concat(modelOf(device), program, "planned for");
  for (auto [name, size] : llvm::zip_equal(signature.dimensions, sample.dimensions))
    key += concat(" ", name, "=", size);
  for (int index : sizeArguments)
    key += concat(" ", signature.arguments[index].name, "=",
                  std::get<std::int64_t>(sample.arguments[index]));
  for (auto [argument, order] : llvm::zip_equal(signature.arguments, sample.orders))
    for (auto [place, axis] : llvm::enumerate(order))
      key += concat(place == 0 ? " " + argument.name + ":" : ",", axis);
  return key + "\n";
}

} // namespace tilec::jit
