//===- Consistency.cpp - Whether a manifest can be used as it is ----------===//
#include "runtime/manifest/Consistency.h"

#include <algorithm>

namespace tilec::manifest {
namespace {

bool inside(int index, const auto &items) { return index >= 0 && index < std::ssize(items); }

bool isSound(const Expr &expr, const Signature &signature) {
  if (expr.op == Op::Dimension)
    return inside(expr.index, signature.dimensions);
  if (expr.op == Op::Argument)
    return inside(expr.index, signature.arguments);
  return std::ranges::all_of(expr.operands, [&](auto &each) { return isSound(each, signature); });
}

bool isSound(const Signature &signature) {
  bool sound = !signature.grid.empty() && signature.grid.size() <= 3;
  for (const Expr &axis : signature.grid)
    sound &= isSound(axis, signature);
  for (const Assertion &assertion : signature.assertions)
    sound &= isSound(assertion.condition, signature);
  for (const Argument &argument : signature.arguments)
    for (const Extent &extent : argument.shape)
      sound &= argument.absent || (argument.isTensor && isSound(extent.value, signature));
  return sound;
}

bool isSound(const Parameter &parameter, const Signature &signature,
             const std::vector<const Argument *> &arguments) {
  using Kind = Parameter::Kind;
  if (parameter.kind == Kind::Dimension)
    return inside(parameter.index, signature.dimensions);
  if (parameter.kind == Kind::NumPrograms)
    return parameter.axis >= 0 && parameter.axis < 3;
  if (!inside(parameter.index, arguments))
    return false;
  const Argument &argument = *arguments[parameter.index];
  if (parameter.kind == Kind::Stride)
    return inside(parameter.axis, argument.shape);
  if (parameter.kind == Kind::TensorMap)
    return !parameter.axes.empty() && parameter.axes.size() == parameter.box.size() &&
           std::ranges::all_of(parameter.axes, [&](int at) { return inside(at, argument.shape); });
  return argument.isTensor == (parameter.kind == Kind::Pointer);
}

bool isSound(const Kernel &kernel, const Signature &signature) {
  std::vector<const Argument *> arguments;
  for (const Argument &argument : signature.arguments)
    if (!argument.absent)
      arguments.push_back(&argument);
  bool sound = kernel.threads > 0 && kernel.sharedBytes >= 0 && kernel.residentBlocks >= 0 &&
               kernel.facts.arguments.size() <= arguments.size();
  for (std::size_t i = 0; sound && i < kernel.facts.arguments.size(); ++i) {
    int axis = kernel.facts.arguments[i].unitAxis;
    sound = axis == -1 || inside(axis, arguments[i]->shape);
  }
  for (const Parameter &parameter : kernel.parameters)
    sound &= isSound(parameter, signature, arguments);
  return sound;
}

} // namespace

Status checkConsistency(const Manifest &manifest) {
  if (manifest.entries.empty() || manifest.sources.empty())
    return Error{ErrorCode::Program, "its manifest lists no entry, or no source"};
  for (const Entry &entry : manifest.entries) {
    auto sound = [&](const Kernel &kernel) { return isSound(kernel, entry.signature); };
    if (!isSound(entry.signature) || entry.variants.empty() ||
        !std::ranges::all_of(entry.variants, sound))
      return Error{ErrorCode::Program,
                   "its manifest contradicts itself about `" + entry.signature.name + "`"};
  }
  return {};
}

} // namespace tilec::manifest
