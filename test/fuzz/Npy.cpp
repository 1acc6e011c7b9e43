//===- Npy.cpp - Any bytes as a .npy file ---------------------------------===//
#include "tools/tilec/Npy.h"

#include <cassert>

using namespace tilec;

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  Expected<cli::Array> array = cli::parseNpy({data, size});
  if (!array)
    return 0;
  cli::summarise(*array);
  for (auto type : {manifest::ElementType::I8, manifest::ElementType::F8E4M3})
    (void)cli::convert(*array, type);
  Expected<cli::Array> again = cli::parseNpy(cli::formatNpy(*array));
  assert(again && again->shape == array->shape &&
         again->bytes == cli::convert(*array, again->type)->bytes);
  return 0;
}
