//===- Frame.h - The tensors of one call of a `func` ----------------------===//
#pragma once

#include "manifest/LaunchPlan.h"
#include "runtime/core/Call.h"

namespace tilec::core {

/// A launch whose operands have been made and checked. It may be moved, but not copied.
struct BoundLaunch {
  std::unique_ptr<std::vector<Operand>> operands;
  Call call; ///< Points into `operands`.
};

/// False for the kernels of the prelude, such as `_sort_runs`, and for those that the compiler has
/// numbered, such as `layer_26`. Messages speak of those in the words of the func that launches
/// them.
bool hasUsersNames(const manifest::Signature &kernel);

/// Gives values to a plan's expressions and views. It points into the signature and the call.
class Frame {
public:
  Frame(const manifest::Signature &func, const Call &call,
        std::span<const manifest::Temporary> temporaries);

  manifest::Scalar valueOf(const manifest::Expr &expr) const;
  /// A negative one counts as 0.
  std::int64_t extentOf(const manifest::Expr &expr) const;

  /// Sets all but the address of the temporary that is `tensors[number]`, and gives its bytes.
  Expected<std::size_t> describeTemporary(int number);

  /// The view, which may reach outside its tensor until it has passed `checkInside`.
  Tensor viewOf(const manifest::View &view) const;
  /// Its tensor, for a message.
  std::string nameOf(const manifest::View &view) const;
  /// How many elements follow each other along an axis, and those that it spans.
  Expected<std::int64_t> spanOf(const manifest::View &view, int along) const;
  Status checkInside(const manifest::View &view) const;

  Expected<BoundLaunch> bind(const manifest::Launch &launch,
                             const manifest::Signature &kernel) const;

  std::vector<Tensor> tensors; ///< By their numbers in the plan.

private:
  std::int64_t integerOf(const manifest::Expr &expr) const;
  const std::string &wordFor(const manifest::Operand &operand) const;
  /// `kernel`, with the func's names.
  manifest::Signature reworded(const manifest::Launch &launch, manifest::Signature kernel) const;

  const manifest::Signature &func;
  const Call &call;
  std::span<const manifest::Temporary> temporaries;
};

} // namespace tilec::core
