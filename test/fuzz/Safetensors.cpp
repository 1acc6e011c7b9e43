//===- Safetensors.cpp - Any bytes as a .safetensors file -----------------===//
#include "tools/tilec/Safetensors.h"

#include <cassert>
#include <sstream>

using namespace tilec;

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  std::istringstream file({data, size});
  if (Expected<cli::Array> array = cli::readSafetensors(file, "x")) {
    assert(cli::byteCount(array->type, array->shape) == array->bytes.size());
    cli::summarise(*array);
  }
  return 0;
}
