//===- Consistency.cpp - Whether a manifest can be used as it is ----------===//
#include "manifest/Consistency.h"

#include <algorithm>
#include <functional>

namespace tilec::manifest {
namespace {

bool inside(int index, const auto &items) { return index >= 0 && index < std::ssize(items); }

bool isSound(const Parameter &parameter, const Signature &signature,
             const std::vector<const Argument *> &arguments) {
  using Kind = Parameter::Kind;
  if (parameter.kind == Kind::Dimension)
    return inside(parameter.index, signature.dimensions);
  if (parameter.kind == Kind::NumPrograms)
    return parameter.axis >= 0 && parameter.axis < 3;
  if (parameter.kind == Kind::Order)
    return true;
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
               kernel.cluster > 0 && kernel.packed > 0 &&
               kernel.facts.arguments.size() <= arguments.size();
  for (std::size_t i = 0; sound && i < kernel.facts.arguments.size(); ++i) {
    int axis = kernel.facts.arguments[i].unitAxis;
    sound = axis == -1 || inside(axis, arguments[i]->shape);
  }
  for (const Parameter &parameter : kernel.parameters)
    sound &= isSound(parameter, signature, arguments);
  return sound;
}

bool isSound(const std::vector<Kernel> &variants, const Signature &signature) {
  return isSound(signature) && !isFunc(signature) && !variants.empty() &&
         std::ranges::all_of(variants, [&](auto &each) { return isSound(each, signature); });
}

class PlanChecker {
public:
  explicit PlanChecker(const Entry &entry)
      : entry(entry), scope(entry.signature, entry.plan.temporaries) {}

  bool check() const {
    return isSound(entry.signature) && entry.variants.empty() && check(entry.kernels) &&
           check(entry.plan.temporaries) && check(entry.plan.snapshots) && check(entry.plan.steps);
  }

private:
  template <typename T>
  bool check(const std::vector<T> &items) const {
    return std::ranges::all_of(items, [this](const T &item) { return check(item); });
  }
  bool check(const PlannedKernel &each) const { return isSound(each.variants, each.signature); }
  bool check(const Temporary &temporary) const { return scope.has(temporary.shape); }
  bool check(const Step &step) const { return !step.empty() && check<Candidate>(step); }
  bool check(const Candidate &each) const { return scope.has(each.cost) && check(each.launches); }
  bool check(const Snapshot &each) const { return scope.canTake(each) && check(each.step); }

  bool check(const Launch &launch) const {
    if (!inside(launch.kernel, entry.kernels))
      return false;
    const Signature &kernel = entry.kernels[launch.kernel].signature;
    return (launch.dimensions.empty() || launch.dimensions.size() == kernel.dimensions.size()) &&
           scope.has(launch.dimensions) &&
           std::ranges::equal(launch.operands, kernel.arguments,
                              std::bind_front(&FuncScope::canPass, &scope));
  }

  const Entry &entry;
  FuncScope scope;
};

} // namespace

bool isSound(const Expr &expr, const Signature &signature) {
  if (expr.op == Op::Dimension)
    return inside(expr.index, signature.dimensions);
  if (expr.op == Op::Argument)
    return inside(expr.index, signature.arguments);
  return std::ranges::all_of(expr.operands, [&](auto &each) { return isSound(each, signature); });
}

bool isSound(const Signature &signature) {
  bool sound = signature.grid.size() <= 3;
  for (const Expr &axis : signature.grid)
    sound &= isSound(axis, signature);
  for (const Assertion &assertion : signature.assertions)
    sound &= isSound(assertion.condition, signature);
  for (const Argument &argument : signature.arguments)
    for (const Extent &extent : argument.shape)
      sound &= argument.absent || (argument.isTensor && isSound(extent.value, signature));
  return sound;
}

FuncScope::FuncScope(const Signature &func, std::span<const Temporary> temporaries) : func(func) {
  for (const Argument &argument : func.arguments)
    tensors.push_back({argument.isTensor && !argument.absent, argument.mode != Mode::In,
                       argument.type, argument.shape.size()});
  for (const Temporary &temporary : temporaries)
    tensors.push_back({true, true, temporary.type, temporary.shape.size()});
}

bool FuncScope::has(std::span<const Expr> exprs) const {
  return std::ranges::all_of(exprs, [this](const Expr &each) { return has(each); });
}

bool FuncScope::has(const View &view) const {
  if (!inside(view.tensor, tensors))
    return false;
  const Tensor &tensor = tensors[view.tensor];
  bool sound = tensor.exists && view.start.size() == tensor.rank && has(view.start);
  for (const View::Axis &axis : view.axes)
    sound &=
        has(axis.extent) && has(axis.step) && (axis.along == -1 || inside(axis.along, view.start));
  return sound;
}

bool FuncScope::canPass(const Operand &operand, const Argument &argument) const {
  if (const auto *scalar = std::get_if<Expr>(&operand))
    return !argument.isTensor && has(*scalar);
  const auto *view = std::get_if<View>(&operand);
  if (!view)
    return argument.absent || argument.defaultValue;
  return has(*view) && argument.isTensor && tensors[view->tensor].type == argument.type &&
         (tensors[view->tensor].writable || argument.mode == Mode::In) &&
         view->axes.size() == argument.shape.size();
}

bool FuncScope::canTake(const Snapshot &snapshot) const {
  if (!inside(snapshot.argument, func.arguments) || !inside(snapshot.temporary, tensors) ||
      inside(snapshot.temporary, func.arguments))
    return false;
  const Tensor &from = tensors[snapshot.argument], &to = tensors[snapshot.temporary];
  return from.exists && !from.writable && from.type == to.type && from.rank == to.rank;
}

Status checkConsistency(const Manifest &manifest) {
  if (manifest.entries.empty() || manifest.sources.empty())
    return Error{ErrorCode::Program, "its manifest lists no entry, or no source"};
  for (const Entry &entry : manifest.entries)
    if (isFunc(entry.signature)
            ? !PlanChecker(entry).check()
            : !isSound(entry.variants, entry.signature) || !entry.kernels.empty())
      return Error{ErrorCode::Program,
                   "its manifest contradicts itself about `" + entry.signature.name + "`"};
  return {};
}

} // namespace tilec::manifest
