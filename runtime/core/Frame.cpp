//===- Frame.cpp - The tensors of one call of a `func` --------------------===//
#include "runtime/core/Frame.h"

#include "manifest/Element.h"
#include "manifest/Kernel.h"
#include "runtime/core/Message.h"

#include <algorithm>
#include <span>

namespace tilec::core {

using manifest::Expr;
using manifest::View;

bool hasUsersNames(const manifest::Signature &kernel) {
  std::string_view name = kernel.name,
                   stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return !name.starts_with('_') && (stem == name || !stem.ends_with('_'));
}

Frame::Frame(const manifest::Signature &func, const Call &call,
             std::span<const manifest::Temporary> temporaries)
    : tensors(func.arguments.size() + temporaries.size()), func(func), call(call),
      temporaries(temporaries) {
  for (std::size_t i = 0; i < func.arguments.size(); ++i)
    if (const Tensor *tensor = tensorAt(call.operands, i))
      tensors[i] = *tensor;
}

manifest::Scalar Frame::valueOf(const Expr &expr) const {
  return evaluate(expr, call.dimensions, call.scalars);
}

std::int64_t Frame::integerOf(const Expr &expr) const {
  return evaluateInteger(expr, call.dimensions, call.scalars);
}

std::int64_t Frame::extentOf(const Expr &expr) const {
  return std::max<std::int64_t>(integerOf(expr), 0);
}

Expected<std::size_t> Frame::describeTemporary(int number) {
  const manifest::Temporary &temporary = temporaries[number - func.arguments.size()];
  Tensor &tensor = tensors[number] = {.type = temporary.type};
  for (const Expr &extent : temporary.shape)
    tensor.shape.push_back(extentOf(extent));
  tensor.strides.assign(tensor.rank(), 1);
  if (tensor.empty())
    return 0;
  std::int64_t elements = 1, vector = 16 / bytesOf(tensor.type);
  for (int axis = tensor.rank(); axis-- > 0;) {
    if (tensor.shape[axis] > manifest::maxExtent / elements)
      return wrongArgument("`", func.name, "` would need a temporary of more than 2^48 elements");
    tensor.strides[axis] = elements;
    elements = (elements * tensor.shape[axis] + vector - 1) / vector * vector;
  }
  return elements * bytesOf(tensor.type);
}

Tensor Frame::viewOf(const View &view) const {
  const Tensor &whole = tensors[view.tensor];
  // A step or a stride that is never taken may be anything, so the products must wrap.
  auto distance = [&](const Expr &steps, int axis) {
    return std::uint64_t(integerOf(steps)) * std::uint64_t(whole.strides[axis]);
  };
  Tensor part{whole.data, whole.type};
  for (const View::Axis &axis : view.axes) {
    part.shape.push_back(extentOf(axis.extent));
    part.strides.push_back(axis.along < 0 ? 0 : std::int64_t(distance(axis.step, axis.along)));
  }
  for (int axis = 0; axis < whole.rank() && !part.empty(); ++axis)
    part.data += distance(view.start[axis], axis) * bytesOf(whole.type);
  return part;
}

Expected<std::int64_t> Frame::spanOf(const View &view, int along) const {
  const Tensor &whole = tensors[view.tensor];
  std::int64_t span = whole.shape[along], stride = whole.strides[along];
  auto axis = std::ranges::find(view.axes, along, &View::Axis::along);
  for (int outer : axis == view.axes.end() ? std::span<const int>() : axis->spans) {
    if (outer < 0 || outer >= whole.rank() ||
        (whole.shape[outer] > 1 && whole.strides[outer] != span * stride))
      return wrongArgument(nameOf(view),
                           " must be laid out as the tensor that the plan was made for");
    span *= whole.shape[outer];
  }
  return span;
}

std::string Frame::nameOf(const View &view) const {
  return view.tensor < std::ssize(func.arguments)
             ? concat("`", func.arguments[view.tensor].name, "`")
             : "a temporary";
}

Status Frame::checkInside(const View &view) const {
  if (std::ranges::any_of(view.axes, [&](auto &axis) { return extentOf(axis.extent) == 0; }))
    return {};
  const Tensor &whole = tensors[view.tensor];
  for (int along = 0; along < whole.rank(); ++along) {
    // These are exact for as long as they are inside, and cannot overflow.
    double low = double(integerOf(view.start[along])), high = low;
    for (const View::Axis &axis : view.axes)
      if (axis.along == along) {
        double reach = double(extentOf(axis.extent) - 1) * double(integerOf(axis.step));
        (reach < 0 ? low : high) += reach;
      }
    Expected<std::int64_t> span = spanOf(view, along);
    if (!span)
      return span.error();
    if (low >= 0 && high < double(*span))
      continue;
    manifest::Scalar index = cast(manifest::ElementType::I64, low < 0 ? low : high);
    return wrongArgument("a view reaches outside ", nameOf(view), ", to index ",
                         std::get<std::int64_t>(index), " on axis ", along, ", whose extent is ",
                         whole.shape[along]);
  }
  return {};
}

const std::string &Frame::wordFor(const manifest::Operand &operand) const {
  // Never destroyed, since another thread may be launching when the process exits.
  static const auto &temporary = *new std::string("<temporary>");
  const auto *view = std::get_if<View>(&operand);
  return view && view->tensor < std::ssize(func.arguments) ? func.arguments[view->tensor].name
                                                           : temporary;
}

manifest::Signature Frame::reworded(const manifest::Launch &launch,
                                    manifest::Signature kernel) const {
  kernel.name = func.name;
  for (std::size_t i = 0; i < launch.operands.size(); ++i)
    if (kernel.arguments[i].isTensor || !launch.dimensions.empty())
      kernel.arguments[i].name = wordFor(launch.operands[i]);
  for (std::size_t i = 0; i < launch.dimensions.size(); ++i)
    kernel.dimensions[i] = "<extent>";
  return kernel;
}

Expected<BoundLaunch> Frame::bind(const manifest::Launch &launch,
                                  const manifest::Signature &kernel) const {
  bool isUsers = hasUsersNames(kernel);
  auto blame = [&](const Error &error) {
    return Error{error.code, concat("`", func.name, "` cannot launch ",
                                    isUsers ? concat("`", kernel.name, "`") : "a kernel",
                                    launch.line > 0 ? concat(" on line ", launch.line) : "", ": ",
                                    error.message)};
  };
  auto operands = std::make_unique<std::vector<Operand>>(launch.operands.size());
  for (std::size_t i = 0; i < operands->size(); ++i) {
    Operand &operand = (*operands)[i];
    if (const auto *view = std::get_if<View>(&launch.operands[i])) {
      if (Status inside = checkInside(*view); !inside)
        return blame(inside.error());
      operand = viewOf(*view);
    } else if (const auto *scalar = std::get_if<Expr>(&launch.operands[i])) {
      std::visit([&](auto number) { operand = number; }, valueOf(*scalar));
      // An expression holds a `u64` as its bits.
      if (const auto *bits = std::get_if<std::int64_t>(&operand);
          bits && kernel.arguments[i].type == manifest::ElementType::U64)
        operand = std::uint64_t(*bits);
    }
  }
  std::vector<std::int64_t> dimensions;
  dimensions.reserve(launch.dimensions.size());
  for (const Expr &dimension : launch.dimensions)
    dimensions.push_back(extentOf(dimension));
  Expected<Call> bound = core::bind(kernel, *operands, dimensions);
  if (!bound)
    return blame(isUsers ? bound.error()
                         : core::bind(reworded(launch, kernel), *operands, dimensions).error());
  bound->ofFunc = true;
  for (BoundArgument &argument : bound->arguments)
    if (!isUsers)
      argument.alias = &wordFor(launch.operands[argument.declared - kernel.arguments.data()]);
  return BoundLaunch{std::move(operands), std::move(*bound)};
}

} // namespace tilec::core
