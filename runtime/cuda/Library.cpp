//===- Library.cpp - The CUDA driver, opened at run time ------------------===//
#include "runtime/cuda/Library.h"

#include "runtime/core/Message.h"

#include <dlfcn.h>
#include <pthread.h>

namespace tilec::cuda {
namespace {

using core::concat;

Expected<Library> load() {
  void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return Error{ErrorCode::NoDevice, concat("there is no NVIDIA driver (", dlerror(), ")")};
  Library cu{};
  const char *missing = nullptr;
  auto find = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    missing = function ? missing : symbol;
  };
#define TILE_FIND(name, suffix) find(cu.name, #name suffix);
  TILE_CUDA_FUNCTIONS(TILE_FIND)
#undef TILE_FIND
  if (missing)
    return Error{ErrorCode::NoDevice, concat("the NVIDIA driver is older than CUDA 12: it lacks `",
                                             missing, "`; update it to 525 or later")};
  CUresult result = cu.cuInit(0);
  if (result == CUDA_ERROR_NO_DEVICE)
    return Error{ErrorCode::NoDevice, "the NVIDIA driver finds no GPU"};
  if (Status started = cu.check(result, "start the NVIDIA driver"); !started)
    return Error{ErrorCode::NoDevice, started.error().message};
  return cu;
}

/// A child has none of the driver's threads, so a call might never return.
void abandon(Library &cu) {
#define TILE_REFUSE(name, suffix) cu.name = [](auto...) { return CUDA_ERROR_NOT_INITIALIZED; };
  TILE_CUDA_FUNCTIONS(TILE_REFUSE)
#undef TILE_REFUSE
  cu.isForked = true;
}

bool isDefault(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

} // namespace

Expected<const Library *> Library::open() {
  // Never destroyed, since a handle in a caller's static variable may be released after it.
  static auto &library = *new Expected<Library>(load());
  TILE_TRY(library);
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { abandon(*library); });
  if (library->isForked)
    return library->check(CUDA_ERROR_NOT_INITIALIZED, "use the GPU").error();
  return &*library;
}

Status Library::check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS)
    return {};
  if (isForked)
    return Error{ErrorCode::NoDevice,
                 concat("cannot ", action,
                        ": CUDA does not work in the child of a `fork` that came "
                        "after its first use; fork earlier, or start a new program")};
  if (result == CUDA_ERROR_ASSERT)
    return Error{ErrorCode::Program,
                 "assertion failed in a kernel: the driver has written its place and message to "
                 "standard error, and this process cannot use the GPU again"};
  const char *name = nullptr, *explanation = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &explanation);
  return Error{ErrorCode::Device, concat("cannot ", action, ": ",
                                         name && explanation ? concat(name, " (", explanation, ")")
                                                             : concat("CUDA error ", int(result)))};
}

CUresult findContext(const Library &cu, CUstream stream, CUcontext &context) {
  return isDefault(stream) ? cu.cuCtxGetCurrent(&context) : cu.cuStreamGetCtx(stream, &context);
}

Expected<StreamOwner> ownerOf(const Library &cu, CUstream stream) {
  StreamOwner owner{.isDefaultStream = isDefault(stream)};
  TILE_TRY(cu.check(findContext(cu, stream, owner.context), "find the stream's context"));
  if (owner.context) {
    ContextScope scope(cu, owner.context);
    TILE_TRY(cu.check(cu.cuCtxGetDevice(&owner.device), "find the stream's GPU"));
  }
  return owner;
}

} // namespace tilec::cuda
