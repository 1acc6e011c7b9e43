//===- LaunchPlan.h - A `func` as a list of launches ----------------------===//
//
// Every `Expr` here is over the func's own dimensions and scalar arguments.
// Its tensors are numbered: first its arguments, as in its signature, and then
// the temporaries, which live in the launch's workspace.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Expr.h"

namespace tilec::manifest {

/// Its last axis has stride 1, and each row starts on 16 bytes. A negative extent counts as 0.
struct Temporary {
  ElementType type = ElementType::F32;
  std::vector<Expr> shape;

  bool operator==(const Temporary &) const = default;
};

/// Some elements of a tensor, as strides can express them. The launcher refuses a view that is not
/// empty and reaches outside its tensor.
struct View {
  struct Axis {
    Expr extent;    ///< A negative one counts as 0.
    int along = -1; ///< The tensor's axis that it moves along; -1 repeats one element.
    Expr step = Expr::constant(1);
    /// It runs on through these axes of the tensor, innermost first, each of which must adjoin the
    /// one before. Only a plan that is made for known strides has any, so no module does.
    std::vector<int> spans = {};

    bool operator==(const Axis &) const = default;
  };
  int tensor = 0;
  std::vector<Expr> start; ///< The first element's place on each of the tensor's axes.
  std::vector<Axis> axes;

  bool operator==(const View &) const = default;
};

/// What is passed for one argument: nothing, a scalar, or a tensor.
using Operand = std::variant<None, Expr, View>;

struct Launch {
  int kernel = 0;                ///< Its place among the func's kernels.
  std::vector<Operand> operands; ///< One for each argument in the kernel's signature.
  /// The kernel's dimensions, a negative one counting as 0; or none, to bind them from `operands`.
  std::vector<Expr> dimensions;
  int line = 0; ///< For messages.

  bool operator==(const Launch &) const = default;
};

/// One of the lists of launches that can take a step.
struct Candidate {
  Expr cost; ///< Infinite where this candidate does not apply.
  std::vector<Launch> launches;

  bool operator==(const Candidate &) const = default;
};

/// The launcher takes the first of the candidates that cost least.
using Step = std::vector<Candidate>;

/// Where a read-only argument is the very same view as a written one, `step` first copies it to
/// `temporary`, which then stands for it.
struct Snapshot {
  int argument = 0, temporary = 0; ///< Both are numbers of tensors.
  Step step;

  bool operator==(const Snapshot &) const = default;
};

struct LaunchPlan {
  std::vector<Temporary> temporaries;
  std::vector<Snapshot> snapshots;
  std::vector<Step> steps;

  bool operator==(const LaunchPlan &) const = default;
};

} // namespace tilec::manifest
