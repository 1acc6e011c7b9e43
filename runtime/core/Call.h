//===- Call.h - A caller's arguments, checked against a signature ---------===//
#pragma once

#include "manifest/Signature.h"
#include "runtime/driver/Driver.h"

#include <array>

namespace tilec::core {

/// A view. Nothing overflows in the arithmetic on one that has passed `bind`.
struct Tensor {
  driver::Address data = 0; ///< Of element [0, ...].
  manifest::ElementType type = manifest::ElementType::F32;
  std::vector<std::int64_t> shape, strides;
  bool typed = true;  ///< False where the caller is asking what `type` must be.
  bool onGpu = false; ///< The caller says so.

  int rank() const { return int(shape.size()); }
  bool empty() const;
  /// The lowest address of any element, and the address just past the highest.
  std::pair<driver::Address, driver::Address> span() const;
};

/// What a caller passes for one argument; `None` leaves it out.
using Operand = std::variant<manifest::None, bool, std::int64_t, std::uint64_t, double, Tensor>;
using Operands = std::span<const Operand>;

/// The tensor at `index`, or null if something else or nothing was passed there.
const Tensor *tensorAt(Operands operands, std::size_t index);

/// One of the compiled kernel's arguments.
struct BoundArgument {
  const manifest::Argument *declared;
  const Tensor *tensor;   ///< Null for a scalar.
  std::uint64_t bits = 0; ///< A scalar in its own type, in the low bits.
  bool settled = false;   ///< As in `driver::Region`.
  /// What the user calls it, if the compiler has named it. It lives as long as a signature.
  const std::string *alias = nullptr;

  const std::string &name() const { return alias ? *alias : declared->name; }
  bool written() const { return declared->mode != manifest::Mode::In; }
};

/// All that a launch needs to know. It points into the signature and the operands.
struct Call {
  std::vector<BoundArgument> arguments;  ///< Without those that are absent.
  Operands operands;                     ///< By place in the signature.
  std::vector<manifest::Scalar> scalars; ///< Likewise, as `manifest::evaluate` takes them.
  std::vector<std::int64_t> dimensions;
  std::array<std::int64_t, 3> grid{1, 1, 1};
  int gridRank = 1;
  std::int64_t programs = 1;
  bool disjoint = true;    ///< No written tensor shares an element with another argument.
  bool ofFunc = false;     ///< As in `driver::Launch`.
  bool startsLate = false; ///< It may not start until all earlier work has ended.
  std::uint32_t order = 0; ///< The flags of `manifest::LaunchOrder`.
};

/// Checks types, shapes, overlap and assertions, and binds the dimensions unless they are given.
Expected<Call> bind(const manifest::Signature &signature, Operands operands,
                    std::span<const std::int64_t> dimensions = {});

/// The shape that argument `index` must have, from as many of the others as were passed.
Expected<std::vector<std::int64_t>> inferShape(const manifest::Signature &signature,
                                               Operands operands, std::size_t index);

} // namespace tilec::core
