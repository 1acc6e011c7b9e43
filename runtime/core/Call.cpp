//===- Call.cpp - A caller's arguments, checked against a signature -------===//
#include "runtime/core/Call.h"

#include "manifest/Element.h"
#include "manifest/Kernel.h"
#include "manifest/Linear.h"
#include "runtime/core/Message.h"
#include "runtime/core/Overlap.h"

#include <algorithm>

namespace tilec::core {

using namespace manifest;

bool Tensor::empty() const { return std::ranges::find(shape, 0) != shape.end(); }

std::pair<driver::Address, driver::Address> Tensor::span() const {
  std::uint64_t below = 0, above = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0)
      return {data, data};
    std::uint64_t reach = std::uint64_t(shape[axis] - 1) * strides[axis];
    below += strides[axis] < 0 ? reach : 0;
    above += strides[axis] < 0 ? 0 : reach;
  }
  int bytes = bytesOf(type);
  return {data + below * bytes, data + above * bytes};
}

const Tensor *tensorAt(Operands operands, std::size_t index) {
  return index < operands.size() ? std::get_if<Tensor>(&operands[index]) : nullptr;
}

namespace {

/// A scalar operand as the argument's type holds it.
Expected<Scalar> convert(const Argument &argument, const Operand &operand) {
  auto refuse = [&](const std::string &value) {
    return wrongArgument("argument `", argument.name, "` is `", nameOf(argument.type),
                         "`, which cannot hold ", value);
  };
  ElementType type = argument.type;
  if (const auto *real = std::get_if<double>(&operand))
    return isFloat(type) ? Expected<Scalar>(cast(type, *real)) : refuse(spell(*real));
  if (const auto *flag = std::get_if<bool>(&operand))
    return cast(type, std::int64_t{*flag});
  const auto *natural = std::get_if<std::uint64_t>(&operand);
  std::int64_t integer = natural ? std::int64_t(*natural) : std::get<std::int64_t>(operand);
  if (natural && integer < 0) {
    if (isFloat(type))
      return cast(type, double(*natural));
    return type == ElementType::U64 ? Expected<Scalar>(integer) : refuse(concat(*natural));
  }
  if (!isFloat(type) && !fits(type, integer))
    return refuse(concat(integer));
  return cast(type, integer);
}

/// Checks that a view's memory can be addressed at all.
Status checkAddresses(const std::string &name, const Tensor &tensor) {
  if (tensor.empty())
    return {};
  if (tensor.data == 0)
    return wrongArgument("argument `", name, "` has a null pointer");
  if (tensor.data % bytesOf(tensor.type) != 0)
    return wrongArgument("argument `", name, "` does not start on a multiple of ",
                         bytesOf(tensor.type), " bytes, the size of its elements");
  double reach = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    reach += double(tensor.shape[axis] - 1) * std::abs(double(tensor.strides[axis]));
  if (reach > 0x1p56)
    return wrongArgument("the strides of argument `", name, "` reach beyond any memory");
  return {};
}

/// The first dimension or scalar argument in `expr` for which `test` holds, or null.
const Expr *findLeaf(const Expr &expr, const auto &test) {
  if (expr.op == Op::Dimension || expr.op == Op::Argument)
    return test(expr) ? &expr : nullptr;
  for (const Expr &operand : expr.operands)
    if (const Expr *found = findLeaf(operand, test))
      return found;
  return nullptr;
}

/// Takes the scalars and the dimensions from whichever arguments were passed.
class Binder {
public:
  Binder(const Signature &signature, Operands operands)
      : signature(signature), operands(operands), scalars(signature.arguments.size()),
        known(signature.arguments.size()), dimensions(signature.dimensions.size()),
        origins(signature.dimensions.size()) {}

  Status takeAll(std::span<const std::int64_t> givenDimensions = {}) {
    if (operands.size() > signature.arguments.size())
      return wrongArgument("`", signature.name, "` takes ", signature.arguments.size(),
                           " arguments, but was given ", operands.size());
    for (std::size_t i = 0; i < signature.arguments.size(); ++i)
      TILE_TRY(take(i));
    if (!givenDimensions.empty())
      return takeDimensions(givenDimensions);
    for (Form form : {Form::Alone, Form::Offset, Form::Multiple})
      if (std::ranges::count(origins, nullptr) > 0)
        TILE_TRY(bindDimensions(form));
    return {};
  }

  Expected<std::vector<std::int64_t>> shapeOf(const Argument &argument) const {
    std::vector<std::int64_t> shape;
    for (const Extent &extent : argument.shape) {
      auto unknown = [&](const Expr &leaf) {
        return leaf.op == Op::Dimension ? !origins[leaf.index] : !known[leaf.index];
      };
      if (const Expr *leaf = findLeaf(extent.value, unknown)) {
        TILE_TRY(checkPassed(/*evenOutputs=*/false));
        return wrongArgument("the shape of `", argument.name, "` depends on `", leafName(*leaf),
                             "`, which no argument gives");
      }
      shape.push_back(valueOf(extent.value));
      if (shape.back() < 0 || shape.back() > maxExtent)
        return wrongArgument("argument `", argument.name, "` would have `", extent.text,
                             "` = ", shape.back(), " on axis ", shape.size() - 1);
    }
    return shape;
  }

  Expected<Call> finish() {
    TILE_TRY(checkPassed(/*evenOutputs=*/true));
    Call call;
    call.arguments.reserve(signature.arguments.size());
    for (std::size_t i = 0; i < signature.arguments.size(); ++i) {
      const Argument &argument = signature.arguments[i];
      if (argument.absent)
        continue;
      BoundArgument &bound = call.arguments.emplace_back();
      bound = {&argument, tensorAt(operands, i)};
      if (!bound.tensor) {
        writeElement(argument.type, scalars[i], &bound.bits);
        continue;
      }
      TILE_TRY(checkShape(argument, *bound.tensor));
      TILE_TRY(checkAddresses(argument.name, *bound.tensor));
    }
    for (const Assertion &assertion : signature.assertions)
      if (toDouble(evaluate(assertion.condition, dimensions, scalars)) == 0)
        return wrongArgument("the assertion on line ", assertion.line, " of `", signature.name,
                             "` fails: ", assertion.message, valuesIn(assertion.condition));
    TILE_TRY(computeGrid(call));
    call.operands = operands;
    call.scalars = std::move(scalars);
    call.dimensions = std::move(dimensions);
    return call;
  }

private:
  /// `N`, `N + 1` and `2 * N + 1`. The plainest extent that a dimension stands in binds it.
  enum class Form { Alone, Offset, Multiple };

  Status checkPassed(bool evenOutputs) const {
    for (std::size_t i = 0; i < signature.arguments.size(); ++i)
      if (!known[i] && (evenOutputs || signature.arguments[i].mode != Mode::Out))
        return wrongArgument("argument `", signature.arguments[i].name, "` is missing");
    return {};
  }

  Status take(std::size_t index) {
    const Argument &argument = signature.arguments[index];
    if (index >= operands.size() || std::holds_alternative<None>(operands[index])) {
      known[index] = argument.absent || argument.defaultValue;
      if (argument.defaultValue)
        scalars[index] = cast(argument.type, *argument.defaultValue);
      return {};
    }
    known[index] = true;
    const Tensor *tensor = tensorAt(operands, index);
    if (argument.absent)
      return wrongArgument("argument `", argument.name, "` was passed, but `", signature.name,
                           "` is compiled without it");
    if (argument.isTensor != bool(tensor))
      return wrongArgument("argument `", argument.name, "` must be a ",
                           tensor ? "scalar, not a tensor" : "tensor, not a scalar");
    if (tensor)
      return checkType(argument, *tensor);
    Expected<Scalar> scalar = convert(argument, operands[index]);
    TILE_TRY(scalar);
    scalars[index] = *scalar;
    return {};
  }

  Status checkType(const Argument &argument, const Tensor &tensor) const {
    if (tensor.typed && tensor.type != argument.type) {
      const std::string &parameter = argument.typeParameter;
      auto gives = [&](const Argument &other, const Tensor &passed) {
        return other.typeParameter == parameter && passed.type == argument.type;
      };
      std::string wanted = concat("`", nameOf(argument.type), "`");
      return wrongArgument(
          "argument `", argument.name, "` has `", nameOf(tensor.type), "` elements, ",
          parameter.empty() ? "not " + wanted
                            : concat("where `", parameter, "` is ", wanted, from(first(gives))));
    }
    if (tensor.shape.size() != argument.shape.size())
      return wrongArgument("argument `", argument.name, "` has ", tensor.rank(),
                           tensor.rank() == 1 ? " axis, not " : " axes, not ",
                           argument.shape.size());
    for (int axis = 0; axis < tensor.rank(); ++axis)
      if (tensor.shape[axis] < 0 || tensor.shape[axis] > maxExtent)
        return wrongArgument("argument `", argument.name, "` has ", tensor.shape[axis], " on axis ",
                             axis, ", but an extent is from 0 to 2^48");
    return {};
  }

  Status takeDimensions(std::span<const std::int64_t> given) {
    for (std::size_t i = 0; i < dimensions.size(); ++i) {
      if (given[i] > maxExtent)
        return wrongArgument("`", signature.dimensions[i], "` would be ", given[i],
                             ", which is more than 2^48");
      dimensions[i] = given[i];
    }
    return {};
  }

  Status bindDimensions(Form form) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Argument &argument = signature.arguments[i];
      const Tensor *tensor = tensorAt(operands, i);
      for (int axis = 0; tensor && axis < tensor->rank(); ++axis) {
        const Extent &extent = argument.shape[axis];
        std::optional<Linear> term = asLinear(extent.value);
        if (!term || term->leaf != Op::Dimension || origins[term->index] ||
            form < (term->scale > 1 ? Form::Multiple
                    : term->offset  ? Form::Offset
                                    : Form::Alone))
          continue;
        origins[term->index] = &argument;
        std::int64_t multiple =
            tensor->shape[axis] - std::clamp(term->offset, -2 * maxExtent, 2 * maxExtent);
        std::int64_t value = dimensions[term->index] = multiple / term->scale;
        bool divides = multiple % term->scale == 0;
        if (!divides || value < 0 || value > maxExtent)
          return wrongArgument("argument `", argument.name, "` has ", tensor->shape[axis],
                               " on axis ", axis, ", which is `", extent.text, "`, so `",
                               signature.dimensions[term->index], "` would be ",
                               divides ? concat(value) : concat(multiple, " / ", term->scale));
      }
    }
    return {};
  }

  Status checkShape(const Argument &argument, const Tensor &tensor) const {
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      const Extent &extent = argument.shape[axis];
      std::int64_t wanted = valueOf(extent.value);
      if (tensor.shape[axis] == wanted)
        continue;
      auto gives = [&](const Argument &other, const Tensor &passed) {
        for (int at = 0; at < passed.rank(); ++at)
          if (other.shape[at].parameter == extent.parameter && passed.shape[at] == wanted)
            return !extent.parameter.empty();
        return false;
      };
      std::string reason =
          extent.value.op == Op::Dimension ? from(origins[extent.value.index]) : from(first(gives));
      if (!extent.value.operands.empty())
        reason = valuesIn(extent.value);
      return wrongArgument("argument `", argument.name, "` has ", tensor.shape[axis], " on axis ",
                           axis,
                           extent.text == concat(wanted)
                               ? concat(", not ", wanted)
                               : concat(", where `", extent.text, "` is ", wanted, reason));
    }
    return {};
  }

  Status computeGrid(Call &call) const {
    call.gridRank = int(signature.grid.size());
    double programs = 1;
    for (int axis = 0; axis < call.gridRank; ++axis) {
      call.grid[axis] = std::max<std::int64_t>(valueOf(signature.grid[axis]), 0);
      programs *= double(call.grid[axis]);
    }
    if (programs > double(maxExtent))
      return wrongArgument("the grid of `", signature.name, "` has more than 2^48 programs");
    call.programs = std::int64_t(programs);
    return {};
  }

  std::int64_t valueOf(const Expr &expr) const {
    return evaluateInteger(expr, dimensions, scalars);
  }

  const std::string &leafName(const Expr &leaf) const {
    return leaf.op == Op::Dimension ? signature.dimensions[leaf.index]
                                    : signature.arguments[leaf.index].name;
  }

  /// The value of each name in `expr`, as in " (`N` is 37)".
  std::string valuesIn(const Expr &expr) const {
    std::string text;
    findLeaf(expr, [&](const Expr &leaf) {
      std::string value = std::visit([](auto number) { return spell(number); },
                                     evaluate(leaf, dimensions, scalars));
      std::string start = concat("`", leafName(leaf), "` is ");
      if (text.find(start) == std::string::npos)
        text += concat(text.empty() ? " (" : ", ", start, value);
      return false;
    });
    return text.empty() ? text : text + ")";
  }

  /// The first tensor argument that was passed and for which `test` holds, or null.
  const Argument *first(const auto &test) const {
    for (std::size_t i = 0; i < operands.size(); ++i)
      if (const Tensor *tensor = tensorAt(operands, i);
          tensor && test(signature.arguments[i], *tensor))
        return &signature.arguments[i];
    return nullptr;
  }

  static std::string from(const Argument *origin) {
    return origin ? concat(" (from `", origin->name, "`)") : "";
  }

  const Signature &signature;
  Operands operands;
  std::vector<Scalar> scalars;
  std::vector<bool> known; ///< For each argument: it was passed, or need not be.
  std::vector<std::int64_t> dimensions;
  std::vector<const Argument *> origins; ///< What bound each dimension.
};

} // namespace

Expected<Call> bind(const Signature &signature, Operands operands,
                    std::span<const std::int64_t> dimensions) {
  Binder binder(signature, operands);
  TILE_TRY(binder.takeAll(dimensions));
  Expected<Call> call = binder.finish();
  TILE_TRY(call);
  Expected<bool> disjoint = checkOverlap(signature, call->arguments);
  TILE_TRY(disjoint);
  call->disjoint = *disjoint;
  return call;
}

Expected<std::vector<std::int64_t>> inferShape(const Signature &signature, Operands operands,
                                               std::size_t index) {
  Binder binder(signature, operands);
  TILE_TRY(binder.takeAll());
  if (signature.arguments[index].absent)
    return wrongArgument("argument `", signature.arguments[index].name, "` is left out");
  return binder.shapeOf(signature.arguments[index]);
}

} // namespace tilec::core
