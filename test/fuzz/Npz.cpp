//===- Npz.cpp - Any bytes as a .npz file ---------------------------------===//
#include "tools/tilec/Npz.h"

#include <cassert>
#include <sstream>

using namespace tilec;

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  std::istringstream file({data, size});
  if (Expected<cli::Array> array = cli::readNpz(file, "x")) {
    std::istringstream written(*cli::formatNpz({{"x", *array}}));
    Expected<cli::Array> again = cli::readNpz(written, "x");
    assert(again && again->shape == array->shape);
  }
  return 0;
}
