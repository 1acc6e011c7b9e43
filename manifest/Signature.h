//===- Signature.h - What an entry takes, once its parameters are set -----===//
#pragma once

#include "manifest/Expr.h"

namespace tilec::manifest {

enum class Mode { In, Out, InOut };

/// One axis of a tensor argument.
struct Extent {
  /// The launcher binds a dimension from the first extent that is that dimension alone, or failing
  /// that, `Linear` in it. It checks all the others.
  Expr value;
  std::string text;      ///< As the source has it, for messages: `N - W + 1`.
  std::string parameter; ///< The compile-time parameter that stands alone here, if one does.

  bool operator==(const Extent &) const = default;
};

struct Argument {
  std::string name;
  bool isTensor = false;
  Mode mode = Mode::In;
  ElementType type = ElementType::F32;
  std::string typeParameter; ///< The compile-time parameter that gives `type`, if one does.
  std::vector<Extent> shape;
  std::optional<Scalar> defaultValue; ///< Of a scalar.
  bool optional = false;              ///< A tensor that defaults to `None`.
  /// An optional tensor that is set to `None`. It keeps its place among the signature's arguments
  /// and binds no dimension, but it is not among the compiled kernel's arguments.
  bool absent = false;
  /// What a `func` returns: an `out` tensor after its arguments, named `result`, or `result0`,
  /// `result1` and so on, with `_` appended while an argument has that name.
  bool isResult = false;

  bool operator==(const Argument &) const = default;
};

/// A condition that is checked before each launch.
struct Assertion {
  Expr condition;
  std::string message; ///< The user's message, or else the condition's text.
  int line = 0;

  bool operator==(const Assertion &) const = default;
};

struct Signature {
  std::string name;
  /// Every compile-time parameter, and every dimension that `-D` fixes, with its value.
  Definitions parameters;
  std::vector<Argument> arguments;
  /// The dimensions that are bound at launch, in the order in which the kernel takes them.
  std::vector<std::string> dimensions;
  std::vector<Expr> grid; ///< One to three axes.
  std::vector<Assertion> assertions;

  bool operator==(const Signature &) const = default;
};

} // namespace tilec::manifest
