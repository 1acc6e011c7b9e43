//===- Explanation.h - What `tilec explain` says, as data -----------------===//
//
// The compiler fills this in, and both the text and the JSON are made from it.
// `tilec` reads the JSON back, to add what only `ptxas` knows.
// docs/command-line.md describes each field.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "support/Expected.h"
#include "target/Target.h"

#include <vector>

namespace tilec::report {

/// Has `copies` times `bytes` of shared memory.
struct Buffer {
  std::string kind;   ///< `ring`, `outbox` or `tile`.
  std::string tensor; ///< Empty for a func's temporary, and for a tile that is computed.
  int line = 0;
  std::int64_t bytes = 0, copies = 1;
};

struct Traffic {
  std::string kind; ///< `read`, `write` or `atomic`.
  std::string tensor;
  int line = 0;
  std::string by;         ///< `TMA`, `cp.async` or `threads`.
  std::int64_t bytes = 0; ///< That a thread moves at once; 0 for TMA.

  bool operator==(const Traffic &) const = default;
};

struct Product {
  std::string instruction, type;
  int line = 0;
  std::int64_t cycles = 0; ///< Of a multiprocessor's tensor cores, each time that it runs.

  bool operator==(const Product &) const = default;
};

struct Registers {
  int count = 0;                ///< Of each thread, at launch.
  std::string source = "bound"; ///< Or `ptxas`.
  int afterHandover = 0;        ///< Of a thread that computes, if the producer gives it more.
  int spilledBytes = 0;
};

/// What one multiprocessor holds at once.
struct Occupancy {
  int blocks = 0, warps = 0, maxWarps = 0;
  std::vector<std::string> limitedBy;
};

struct Kernel {
  std::string name, file;
  int line = 0;
  int warps = 0, producerWarps = 0; ///< In each block.
  int cluster = 1, packed = 1, stages = 0;
  bool persistent = false;
  int residentBlocks = 0; ///< Of a persistent kernel, on each multiprocessor.
  std::int64_t sharedBytes = 0;
  std::vector<Buffer> buffers;
  Registers registers;
  Occupancy occupancy;
  std::vector<Traffic> accesses;
  std::vector<Product> products;
  bool isSerialised = false; ///< By `ptxas`.
  std::string ptx;           ///< Only on its way to `ptxas`.
};

struct SlowPath {
  std::string file;
  int line = 0, column = 0;
  std::string message;
  std::string text; ///< As it is printed, with the source's line.
  std::vector<std::string> kernels;
};

struct Entry {
  std::string name;
  std::string kind; ///< `kernel` or `func`.
  std::string plan; ///< A func's steps, in words.
  std::vector<Kernel> kernels;
  std::vector<SlowPath> slowPaths;
};

struct Explanation {
  int version = 1;
  std::string target;
  std::vector<Entry> entries;
};

/// The most registers that each thread of `kernel` can be launched with.
int registerBound(const Kernel &kernel);
Occupancy occupancyOf(const Kernel &kernel, const sm::Target &target);

std::string toText(const Explanation &explanation);
std::string toJson(const Explanation &explanation);
Expected<Explanation> readExplanation(std::string_view json);

} // namespace tilec::report
