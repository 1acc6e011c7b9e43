//===- Safetensors.cpp - Any bytes as a .safetensors file -----------------===//
#include "api/SafetensorsFile.h"

#include <cassert>

#include <sys/mman.h>
#include <unistd.h>

using namespace tilec;

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  static const int file = memfd_create("input", 0);
  bool written = ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == ssize_t(size);
  assert(written);
  Expected<api::Safetensors> opened = api::Safetensors::open("/dev/fd/" + std::to_string(file));
  if (!opened)
    return 0;
  for (const api::StoredTensor &tensor : opened->tensors)
    if (opened->find(tensor.name)) {
      manifest::ElementType type = isFloat(tensor.type) ? manifest::ElementType::F32 : tensor.type;
      std::vector<char> elements(tensor.count * bytesOf(type));
      assert(tensor.read(0, tensor.count, type, elements.data()));
    }
  return 0;
}
