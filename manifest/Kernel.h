//===- Kernel.h - One compiled variant, and how to launch it --------------===//
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilec::manifest {

/// No extent, dimension or count of programs may exceed this; the launcher refuses more.
constexpr std::int64_t maxExtent = std::int64_t{1} << 48;
/// The same bound under `Facts::narrow`.
constexpr std::int64_t maxNarrowExtent = std::int64_t{1} << 30;

/// What compiled code may assume of one argument. The defaults assume nothing.
struct TensorFacts {
  /// This axis has stride 1 (or at most one element); -1 if there is no such promise.
  int unitAxis = -1;
  /// The tensor is not empty, has a `unitAxis` and starts on 16 bytes, and each other axis of
  /// more than one element has a positive stride that is a multiple of 16 bytes, below 2^40.
  bool aligned = false;
  /// It is `aligned`, and its extent along `unitAxis` is a multiple of 16 bytes.
  bool wholeVectors = false;

  bool operator==(const TensorFacts &) const = default;
};

/// What compiled code may assume of a launch. The launcher checks every one.
struct Facts {
  std::vector<TensorFacts> arguments; ///< By position among the kernel's; defaults for a scalar.
  bool narrow = false;   ///< Extents, dimensions and the count of programs are at most 2^30.
  bool disjoint = false; ///< No written tensor shares an element with another argument.

  bool operator==(const Facts &) const = default;
};

/// How a func's kernel meets its neighbours, where they touch nothing that another writes.
enum LaunchOrder : std::uint32_t {
  /// It need not wait for the previous kernel until it ends.
  joinsPrevious = 1,
  /// The next one joins it, and so may start only once this one has done any waiting.
  joinedByNext = 2,
};

/// One parameter of the PTX entry.
struct Parameter {
  enum class Kind {
    Scalar,      ///< Argument `index`, in its own type; a bool takes one byte.
    Pointer,     ///< The address of element [0, ...] of argument `index`.
    Stride,      ///< The stride of `axis` of argument `index`, in elements, as an i64.
    Dimension,   ///< Dimension `index`, as an i64.
    NumPrograms, ///< The grid's extent on `axis`, as an i64; 1 past its last axis.
    TensorMap,   ///< A tensor map over argument `index`.
    Order,       ///< The flags of `LaunchOrder`, as an i32.
  };
  Kind kind;
  int index = 0;
  int axis = 0;
  std::vector<int> axes; ///< TensorMap: all of the tensor's axes, the contiguous one first.
  std::vector<int> box;  ///< TensorMap: the elements copied along each of `axes`.
  int swizzleBytes = 0;  ///< TensorMap: 0, 32, 64 or 128.

  bool operator==(const Parameter &) const = default;
};

/// A kernel is launched as one row of blocks: one for each program, but at most 2^31 - 1, and at
/// most `residentBlocks` for each multiprocessor. The blocks share the programs out themselves.
/// With a `cluster`, there are that many rows, and each column acts as one block.
struct Kernel {
  std::string symbol;
  Facts facts;
  std::vector<Parameter> parameters;
  int threads = 0;
  int sharedBytes = 0;
  int residentBlocks = 0; ///< 0 for no limit. It may be more than fit at once.
  /// Programmatic dependent launch: it may start while the stream's previous kernel runs, and
  /// waits before it touches memory.
  bool dependentLaunch = false;
  int cluster = 1;
  int packed = 1; ///< Each block has this many times `threads`, and acts as that many blocks.
};

} // namespace tilec::manifest
